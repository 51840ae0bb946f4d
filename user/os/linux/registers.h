/* The user's registers of a thread of a live process. */
#pragma once

#include "os/process.h"

/* Fills `words` as ptrace does. False unless the process is paused, and this thread has stopped. */
bool process_thread_registers(struct process *process, uint64_t tid, uint64_t *words, size_t count);
