/* The names of one process's threads, read from it only when a thread is new or its name is old. */
#pragma once

#include "session/target.h"

/* "" if it has none. Valid until the next call. */
const char *thread_name_of(struct target *target, const struct sample_record *sample);
/* Accepts NULL. */
void thread_name_table_destroy(struct thread_name_table *table);
