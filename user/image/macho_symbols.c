#include "image/macho_symbols.h"

#include "base/cursor.h"
#include "base/text.h"

#define EXPORT_KIND 0x03 /* not 0 for thread-local and absolute symbols */
#define EXPORT_FROM_ELSEWHERE 0x08

#define SYMBOL_DEBUGGING 0xe0
#define SYMBOL_KIND 0x0e
#define SYMBOL_IN_SECTION 0x0e

/* Moves from a node's list of edges to the child whose label starts `*name`, and past the label. */
static bool follow_edge(struct cursor *node, const char **name)
{
    for (uint8_t edges = cursor_u8(node); edges > 0; edges--) {
        struct bytes label = cursor_string(node);
        uint64_t child = cursor_varint(node);
        if (node->failed || label.size == 0)
            return false;
        if (text_starts_with(*name, (const char *)label.data)) {
            *name += label.size;
            *node = cursor_at(node->bytes, child);
            return true;
        }
    }
    return false;
}

bool macho_find_export(struct bytes trie, const char *name, uint64_t *offset)
{
    /* Every edge uses up some of the name, so a cycle cannot hold the walk. */
    struct cursor node = cursor_at(trie, 0);
    struct bytes value = cursor_take(&node, cursor_varint(&node));
    while (*name) {
        if (!follow_edge(&node, &name))
            return false;
        value = cursor_take(&node, cursor_varint(&node));
    }
    struct cursor cursor = cursor_at(value, 0);
    uint64_t flags = cursor_varint(&cursor);
    *offset = cursor_varint(&cursor);
    return !cursor.failed && !(flags & (EXPORT_KIND | EXPORT_FROM_ELSEWHERE));
}

bool macho_find_in_symbols(struct bytes symbols, struct bytes strings, const char *name, uint64_t *address)
{
    struct bytes wanted = bytes_of(name, strlen(name) + 1);
    for (struct cursor cursor = cursor_at(symbols, 0); cursor_remaining(&cursor) >= MACHO_SYMBOL_SIZE;) {
        struct cursor text = cursor_at(strings, cursor_u32(&cursor));
        uint8_t type = cursor_u8(&cursor);
        cursor_take(&cursor, 3); /* section and description */
        struct cursor value = cursor_at(cursor_take(&cursor, sizeof(*address)), 0);
        if ((type & (SYMBOL_DEBUGGING | SYMBOL_KIND)) == SYMBOL_IN_SECTION &&
            bytes_equal(cursor_take(&text, wanted.size), wanted)) {
            *address = cursor_u64(&value);
            return true;
        }
    }
    return false;
}
