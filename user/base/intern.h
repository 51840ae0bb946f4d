/* Numbers distinct runs of bytes 0, 1, 2... in the order first seen. `{0}` is an empty table. */
#pragma once

#include "base/bytes.h"

struct intern_table {
    struct interned *items;
    uint32_t *slots; /* an item's number plus one */
    struct intern_block *blocks;
    uint32_t count;
    uint32_t slot_count;
    size_t memory; /* bytes allocated */
};

void intern_free(struct intern_table *table);
uint32_t intern_add(struct intern_table *table, struct bytes data);
bool intern_find(const struct intern_table *table, struct bytes data, uint32_t *id);
/* The table's copy. It never moves, is aligned to 8 bytes and is followed by a zero byte. */
struct bytes intern_get(const struct intern_table *table, uint32_t id);

static inline const char *intern_string(const struct intern_table *table, uint32_t id)
{
    return (const char *)intern_get(table, id).data;
}
