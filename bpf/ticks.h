/* Turns time off the CPU into ticks. Each period has one. Its place is random, so as not to keep step with a
 * loop, and depends on nothing that the program did, which would favour some waits over others. */
#pragma once

#include "bpf/mix.h"

static inline uint64_t tick_time(uint64_t index, uint64_t period_ns)
{
    return index * period_ns + 1 + ((mix(0, index) >> 32) * period_ns >> 32);
}

static inline uint64_t ticks_up_to(uint64_t time_ns, uint64_t period_ns)
{
    uint64_t index = time_ns / period_ns;
    return index + (tick_time(index, period_ns) <= time_ns);
}
