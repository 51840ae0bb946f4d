/* The calls that were inlined straight into a unit's functions, and not into other inlined code. */
#pragma once

#include "native/dwarf/ranges.h"

struct source_place {
    uint32_t file; /* its number in the unit's line program */
    uint32_t line;
};

struct inlined_call {
    struct address_range range;
    struct source_place place;
};

/* Reads the rest of the unit. Gives a sorted vector of struct inlined_call, which the caller frees. */
struct vector inlined_calls_index(struct debug_unit *unit);
