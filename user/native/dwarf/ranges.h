/* The addresses that an entry covers. */
#pragma once

#include "native/dwarf/units.h"
#include "native/sorted.h"

struct address_range {
    uint64_t start;
    uint64_t end;
};

/* `for (struct range_list list = range_list_of(unit, entry); range_list_next(&list, &range);)` */
struct range_list {
    const struct debug_unit *unit;
    struct address_range single; /* of an entry that has no list, until it is given out */
    struct cursor items;
    uint64_t base;
};

struct range_list range_list_of(const struct debug_unit *unit, const struct debug_entry *entry);
/* Gives only ranges that hold code. */
bool range_list_next(struct range_list *list, struct address_range *range);

/* Linkers leave the code that they drop at 0, or at the very top, from where its end wraps around. */
static inline bool range_holds_code(struct address_range range)
{
    return range.start && range.start < range.end;
}

/* In a sorted vector of items that start with a struct address_range. NULL if none covers the address. */
static inline void *range_covering(const struct vector *sorted, uint64_t address)
{
    struct address_range *range = last_at_or_below(sorted, address);
    return range && address < range->end ? range : NULL;
}
