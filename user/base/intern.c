#include "base/intern.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/hash.h"

#define SMALLEST_BLOCK 512
#define LARGEST_BLOCK ((size_t)64 * 1024)

struct interned {
    const uint8_t *data;
    uint32_t size;
    uint32_t hash;
};

struct intern_block {
    struct intern_block *next;
    size_t used;
    size_t capacity;
    uint8_t data[];
};

void intern_free(struct intern_table *table)
{
    while (table->blocks) {
        struct intern_block *next = table->blocks->next;
        free(table->blocks);
        table->blocks = next;
    }
    free(table->items);
    free(table->slots);
    *table = (struct intern_table){0};
}

static const uint8_t *keep_copy(struct intern_table *table, struct bytes data)
{
    size_t needed = (data.size + 8) & ~(size_t)7;
    struct intern_block *block = table->blocks;
    if (!block || block->capacity - block->used < needed) {
        size_t capacity = MAX(needed, block ? MIN(block->capacity * 2, LARGEST_BLOCK) : SMALLEST_BLOCK);
        block = xcalloc(1, sizeof(*block) + capacity);
        *block = (struct intern_block){.next = table->blocks, .capacity = capacity};
        table->blocks = block;
        table->memory += capacity;
    }
    uint8_t *copy = block->data + block->used;
    block->used += needed;
    if (data.size)
        memcpy(copy, data.data, data.size);
    return copy;
}

/* The slot that holds the data, or else the free slot where it belongs. */
static uint32_t *probe(const struct intern_table *table, struct bytes data, uint32_t hash)
{
    for (uint32_t at = hash;; at++) {
        uint32_t *slot = &table->slots[at & (table->slot_count - 1)];
        if (!*slot ||
            (table->items[*slot - 1].hash == hash && bytes_equal(intern_get(table, *slot - 1), data)))
            return slot;
    }
}

/* There are always twice as many slots as there is room for items. */
static void grow(struct intern_table *table)
{
    uint32_t slot_count = MAX(table->slot_count * 2, 16);
    table->memory += (slot_count - table->slot_count) * (sizeof(*table->slots) + sizeof(*table->items) / 2);
    table->slot_count = slot_count;
    table->items = xreallocarray(table->items, slot_count / 2, sizeof(*table->items));
    free(table->slots);
    table->slots = xcalloc(slot_count, sizeof(*table->slots));
    for (uint32_t id = 0; id < table->count; id++)
        *probe(table, intern_get(table, id), table->items[id].hash) = id + 1;
}

uint32_t intern_add(struct intern_table *table, struct bytes data)
{
    if (table->count >= table->slot_count / 2)
        grow(table);
    uint32_t hash = (uint32_t)hash_bytes(data);
    uint32_t *slot = probe(table, data, hash);
    if (!*slot) {
        table->items[table->count] = (struct interned){keep_copy(table, data), (uint32_t)data.size, hash};
        *slot = ++table->count;
    }
    return *slot - 1;
}

bool intern_find(const struct intern_table *table, struct bytes data, uint32_t *id)
{
    uint32_t slot = table->count ? *probe(table, data, (uint32_t)hash_bytes(data)) : 0;
    *id = slot - 1;
    return slot != 0;
}

struct bytes intern_get(const struct intern_table *table, uint32_t id)
{
    return bytes_of(table->items[id].data, table->items[id].size);
}
