/* The hash that the kernel programs and userspace must compute alike. */
#pragma once

#include "bpf/types.h"

/* Different values give different results, whose high bits depend on all of theirs. */
static inline __attribute__((always_inline)) uint64_t spread(uint64_t value)
{
    return value * 0x9e3779b97f4a7c15;
}

/* Two rounds: after one, a change in the top byte stays within 16 bits, where two such changes can cancel. */
static inline __attribute__((always_inline)) uint64_t mix(uint64_t state, uint64_t value)
{
    state = spread(state ^ value);
    state = spread(state ^ state >> 32);
    return state ^ state >> 29;
}
