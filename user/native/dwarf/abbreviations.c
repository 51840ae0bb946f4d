#include "native/dwarf/abbreviations.h"

#include "native/sorted.h"

static uint64_t key_of(uint64_t table, uint64_t code)
{
    return MIN(table, UINT32_MAX) << 32 | MIN(code, UINT32_MAX);
}

static bool read_abbreviation(struct cursor *cursor, struct abbreviation *abbreviation)
{
    abbreviation->tag = (uint16_t)cursor_varint(cursor);
    abbreviation->has_children = cursor_u8(cursor);
    abbreviation->attributes = (uint32_t)cursor->offset;
    for (struct attribute_spec spec; abbreviations_next_spec(cursor, &spec);)
        continue;
    return !cursor->failed;
}

struct vector abbreviations_index(struct bytes section, struct budget *budget)
{
    struct vector index = VECTOR_OF(struct abbreviation);
    struct cursor cursor = cursor_at(section, 0);
    for (size_t table = 0; cursor_remaining(&cursor);) {
        uint64_t code = cursor_varint(&cursor);
        struct abbreviation abbreviation = {.key = key_of(table, code)};
        if (!code)
            table = cursor.offset;
        else if (!read_abbreviation(&cursor, &abbreviation) || !budget_push(budget, &index, &abbreviation))
            break;
    }
    vector_sort(&index, compare_addresses);
    return index;
}

const struct abbreviation *abbreviations_find(const struct vector *index, uint64_t table, uint64_t code,
                                              const struct abbreviation *first)
{
    uint64_t key = key_of(table, code);
    const struct abbreviation *all = index->items;
    /* Compilers number them 1, 2, 3... */
    if (first && code - 1 < index->count - (size_t)(first - all) && first[code - 1].key == key)
        return &first[code - 1];
    const struct abbreviation *found = last_at_or_below(index, key);
    return found && found->key == key ? found : NULL;
}
