/* The names that the `threading` module has given to threads. */
#pragma once

#include "python/locate.h"

/* Calls `visit` for each named thread of each interpreter, with threading.get_ident() and valid UTF-8.
 * A process that has not imported `threading` has none. Reads a bounded amount, and tolerates a process
 * that changes meanwhile. */
void python_visit_thread_names(struct process *process, const struct python_runtime *runtime,
                               void (*visit)(void *context, uint64_t thread_id, const char *name),
                               void *context);
