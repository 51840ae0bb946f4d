/* What reading one file's DWARF may cost in all.
 *
 * Tables can be shared and records can be empty, so the size of the input bounds neither time nor memory.
 * Every loop therefore pays for its steps here, and every table for its room. */
#pragma once

#include "base/vector.h"
#include "native/lease.h"

struct budget {
    size_t steps;
    size_t memory;
    struct table_lease *lease;
    bool is_spent; /* something was refused, and no further step is granted */
};

struct budget budget_for(size_t dwarf_size, struct table_lease *lease);
bool budget_take_steps(struct budget *budget, size_t count);
bool budget_take_memory(struct budget *budget, size_t size);
/* Adds a copy of the item, if there is room. */
bool budget_push(struct budget *budget, struct vector *vector, const void *item);
