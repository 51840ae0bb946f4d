/* A hash map whose keys and values each have one size.
 *
 * Keys are compared as bytes, so a struct used as a key must have no padding. Values are aligned to 8 bytes.
 * Pointers to keys and values are valid until the map next gains or loses an entry. */
#pragma once

#include "base/util.h"

struct map {
    size_t key_size;
    size_t value_size;
    size_t count;
    size_t capacity;  /* 0 or a power of two */
    uint32_t *hashes; /* 0 marks a free slot */
    uint8_t *entries;
};

#define MAP_OF(key_type, value_type)                                                                         \
    ((struct map){.key_size = sizeof(key_type), .value_size = sizeof(value_type)})

/* Leaves an empty map that can be used again. */
void map_free(struct map *map);
/* The key's value, or NULL. */
void *map_find(const struct map *map, const void *key);
/* The key's value, which is zeroed if it is new. `added` may be NULL. */
void *map_insert(struct map *map, const void *key, bool *added);
bool map_remove(struct map *map, const void *key);
/* Bytes allocated. */
size_t map_memory(const struct map *map);

/* `for (struct map_entry at = {0}; map_next(map, &at);)`; the map may not gain or lose entries meanwhile. */
struct map_entry {
    const void *key;
    void *value;
    size_t next_slot;
};
bool map_next(const struct map *map, struct map_entry *entry);
