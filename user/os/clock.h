/* Time, and what pyebpf itself has used. */
#pragma once

#include "base/util.h"

uint64_t clock_monotonic_ns(void);
/* Since 1970. */
uint64_t clock_wall_ns(void);
/* Returns false early if a signal arrives. */
bool clock_sleep_until(uint64_t monotonic_ns);
uint64_t clock_own_cpu_ns(void);
