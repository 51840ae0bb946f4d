#include "python/dicts.h"

/* An entry ends in its key and its value. Its hash comes first, unless all keys are strings. */
#define HASHED_ENTRY_SIZE (3 * WORD_SIZE)
#define STRING_ENTRY_SIZE (2 * WORD_SIZE)
#define SET_ENTRY_SIZE (2 * WORD_SIZE)

/* Before 3.11, each index is just wide enough for the table's size. */
static uint64_t index_bytes(struct heap *heap, uint64_t keys)
{
    const struct dict_layout *layout = &heap->layout.dict;
    if (layout->keys_size == LAYOUT_ABSENT)
        return UINT64_C(1) << (heap_u8(heap, keys, layout->keys_log2_index_bytes) & 63);
    uint64_t size = heap_u64(heap, keys, layout->keys_size);
    return size * (size <= UINT8_MAX ? 1 : size <= UINT16_MAX ? 2 : size <= UINT32_MAX ? 4 : 8);
}

/* From 3.11 each instance has its own order: a list of bytes after its values, or at first before them. */
static void find_order(struct heap *heap, struct dict_cursor *at, uint64_t values)
{
    const struct dict_layout *layout = &heap->layout.dict;
    if (layout->values_count != LAYOUT_ABSENT) {
        at->count = heap_u8(heap, values, layout->values_count);
        at->order = at->values + heap_u8(heap, values, layout->values_capacity) * WORD_SIZE;
        at->order_step = 1;
    } else if (layout->keys_kind != LAYOUT_ABSENT) {
        at->count = heap_u8(heap, values - 2, 0);
        at->order = values - 3;
        at->order_step = -1;
    }
}

static struct dict_cursor begin_keys(struct heap *heap, uint64_t keys, uint64_t values)
{
    const struct dict_layout *layout = &heap->layout.dict;
    struct dict_cursor at = {
        .entries = keys + layout->keys_indices + index_bytes(heap, keys),
        .entry_size = heap_u8(heap, keys, layout->keys_kind) ? STRING_ENTRY_SIZE : HASHED_ENTRY_SIZE,
        .count = heap_u64(heap, keys, layout->keys_count),
    };
    if (keys && values) {
        at.values = values + layout->values_items;
        find_order(heap, &at, values);
    }
    return at;
}

struct dict_cursor dict_begin(struct heap *heap, uint64_t dict)
{
    const struct dict_layout *layout = &heap->layout.dict;
    if (object_kind(heap, dict) != OBJECT_DICT)
        return (struct dict_cursor){0};
    uint64_t keys = heap_u64(heap, dict, layout->keys);
    if (layout->mask == LAYOUT_ABSENT)
        return begin_keys(heap, keys, heap_u64(heap, dict, layout->values));
    return (struct dict_cursor){
        .entries = keys, .entry_size = HASHED_ENTRY_SIZE, .count = heap_u64(heap, dict, layout->mask) + 1};
}

bool dict_next(struct heap *heap, struct dict_cursor *at)
{
    while (at->index < at->count) {
        uint64_t position = at->index++, pair[2];
        if (at->order)
            position = heap_u8(heap, at->order + position * at->order_step, 0);
        if (!heap_read(heap, at->entries + (position + 1) * at->entry_size - sizeof(pair), pair,
                       sizeof(pair)))
            return false;
        at->key = pair[0];
        at->value = at->values ? heap_u64(heap, at->values, position * WORD_SIZE) : pair[1];
        if (at->key && at->value)
            return true;
    }
    return false;
}

struct set_cursor set_begin(struct heap *heap, uint64_t set)
{
    enum object_kind kind = object_kind(heap, set);
    if (kind != OBJECT_SET && kind != OBJECT_FROZENSET)
        return (struct set_cursor){0};
    return (struct set_cursor){.table = heap_u64(heap, set, heap->layout.set.table),
                               .count = heap_u64(heap, set, heap->layout.set.mask) + 1};
}

/* What stands where a key was removed: 2.7 has a string, and later versions a hash of -1. */
static bool is_tombstone(struct heap *heap, uint64_t entry, uint64_t key)
{
    if (heap->layout.dict.mask != LAYOUT_ABSENT)
        return object_equals_text(heap, key, "<dummy key>");
    return heap_u64(heap, entry, heap->layout.set.entry_hash) == UINT64_MAX;
}

bool set_next(struct heap *heap, struct set_cursor *at)
{
    while (at->index < at->count) {
        uint64_t entry = at->table + at->index++ * SET_ENTRY_SIZE;
        if (!heap_read(heap, entry + heap->layout.set.entry_key, &at->key, sizeof(at->key)))
            return false;
        if (at->key && !is_tombstone(heap, entry, at->key))
            return true;
    }
    return false;
}

static uint64_t look_up(struct heap *heap, struct dict_cursor at, const char *name)
{
    while (dict_next(heap, &at))
        if (object_equals_text(heap, at.key, name))
            return at.value;
    return 0;
}

/* The values that an instance keeps without a dict, under the keys of its class; or 0. */
static uint64_t bare_values(struct heap *heap, uint64_t object, const struct object_type *type, uint64_t dict)
{
    const struct heap_layout *layout = &heap->layout;
    if (layout->instance.dict_or_values)
        return dict & 1 ? dict + 1 : 0;
    if (layout->instance.values_distance != LAYOUT_ABSENT)
        return heap_u64(heap, object - layout->instance.values_distance, 0);
    if (!(type->flags & layout->type.inline_values_flag))
        return 0;
    uint64_t values = object + heap_u64(heap, type->address, layout->type.basic_size);
    return heap_u8(heap, values, layout->dict.values_valid) ? values : 0;
}

static struct dict_cursor attributes_begin(struct heap *heap, uint64_t object)
{
    const struct heap_layout *layout = &heap->layout;
    struct object_type type = object_type(heap, object);
    if (!(type.flags & layout->type.managed_dict_flag)) {
        int64_t offset = (int64_t)heap_u64(heap, type.address, layout->type.dict_offset);
        return dict_begin(heap, offset > 0 ? heap_u64(heap, object, (uint64_t)offset) : 0);
    }
    uint64_t dict = heap_u64(heap, object - layout->instance.dict_distance, 0);
    uint64_t values = bare_values(heap, object, &type, dict);
    return values ? begin_keys(heap, heap_u64(heap, type.address, layout->type.cached_keys), values)
                  : dict_begin(heap, dict);
}

uint64_t object_attribute(struct heap *heap, uint64_t object, const char *name)
{
    return look_up(heap, attributes_begin(heap, object), name);
}

uint64_t module_find(struct heap *heap, uint64_t interpreter, const char *name)
{
    return look_up(heap, dict_begin(heap, heap_u64(heap, interpreter, heap->layout.roots.modules)), name);
}

uint64_t module_attribute(struct heap *heap, uint64_t interpreter, const char *module, const char *name)
{
    return object_attribute(heap, module_find(heap, interpreter, module), name);
}
