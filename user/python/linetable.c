#include "python/linetable.h"

#include <limits.h>

#include "base/cursor.h"

#define RANGE_WITHOUT_LINE (-128)

/* The first byte of an entry in a table of locations: its mark, four bits of kind and three of length. */
#define LOCATION_START 0x80
enum location_kind {
    LOCATION_ONE_LINE = 10, /* this and the next two move on by 0, 1 and 2 lines; lower kinds stay */
    LOCATION_NO_COLUMNS = 13,
    LOCATION_LONG = 14,
    LOCATION_NONE = 15,
};

/* Each pair says how far on the next line starts, so the table does not tell where the code ends. */
static int64_t lookup_pairs(struct bytes table, bool is_signed, int64_t line, uint32_t offset)
{
    uint64_t start = 0;
    for (size_t at = 0; at + 1 < table.size; at += 2) {
        start += table.data[at];
        if (start > offset)
            break;
        line += is_signed ? (int8_t)table.data[at + 1] : table.data[at + 1];
    }
    return line;
}

static int64_t lookup_ranges(struct bytes table, int64_t line, uint32_t offset)
{
    uint64_t end = 0;
    for (size_t at = 0; at + 1 < table.size; at += 2) {
        int step = (int)(int8_t)table.data[at + 1];
        if (step != RANGE_WITHOUT_LINE)
            line += step;
        end += table.data[at];
        if (offset < end)
            return step == RANGE_WITHOUT_LINE ? 0 : line;
    }
    return 0;
}

/* Six bits to a byte, lowest first, and the sign in the lowest bit of all. */
static int64_t read_line_step(struct cursor *cursor)
{
    uint32_t value = 0;
    for (int shift = 0; shift < 32; shift += 6) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint32_t)(byte & 0x3f) << shift;
        if (!(byte & 0x40))
            return value & 1 ? -(int64_t)(value >> 1) : value >> 1;
    }
    cursor->failed = true;
    return 0;
}

static int64_t lookup_locations(struct bytes table, int64_t line, uint32_t offset)
{
    uint64_t end = 0;
    for (size_t at = 0; at < table.size; at++) {
        uint8_t lead = table.data[at];
        if (!(lead & LOCATION_START))
            continue;
        int kind = lead >> 3 & 15;
        if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG) {
            struct cursor cursor = cursor_at(table, at + 1);
            line += read_line_step(&cursor);
            if (cursor.failed)
                return 0;
        } else if (kind >= LOCATION_ONE_LINE && kind != LOCATION_NONE) {
            line += kind - LOCATION_ONE_LINE;
        }
        end += 2 * (uint64_t)((lead & 7) + 1);
        if (offset < end)
            return kind == LOCATION_NONE ? 0 : line;
    }
    return 0;
}

int linetable_lookup(enum linetable_format format, struct bytes table, int first_line, uint32_t offset)
{
    int64_t line;
    if (format == LINETABLE_LOCATIONS)
        line = lookup_locations(table, first_line, offset);
    else if (format == LINETABLE_RANGES)
        line = lookup_ranges(table, first_line, offset);
    else
        line = lookup_pairs(table, format == LINETABLE_SIGNED_PAIRS, first_line, offset);
    return line > 0 && line <= INT_MAX ? (int)line : 0;
}
