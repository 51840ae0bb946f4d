/* Searches in vectors whose items start with a uint64_t address. */
#pragma once

#include "base/vector.h"

/* Orders such items, for vector_sort. */
static inline int compare_addresses(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return COMPARE(a, b);
}

/* The last item that starts at or below the address, or NULL. */
static inline void *last_at_or_below(const struct vector *sorted, uint64_t address)
{
    size_t low = 0;
    for (size_t high = sorted->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (*(const uint64_t *)vector_at(sorted, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? vector_at(sorted, low - 1) : NULL;
}
