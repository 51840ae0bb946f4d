#include "python/layout_table.h"

#include <inttypes.h>

#include "base/cursor.h"
#include "base/text.h"

/* No structure of CPython's comes near this size. */
#define MAX_PUBLISHED_VALUE (16U << 20)
#define TRACE_REFS_HEADER_SIZE 16

static const struct column {
    uint8_t major;
    uint8_t minor;
    bool free_threaded;
} columns[] = {
    {2, 7, false},  {3, 6, false},  {3, 7, false},  {3, 8, false},  {3, 9, false},
    {3, 10, false}, {3, 11, false}, {3, 12, false}, {3, 13, false}, {3, 14, false},
    {3, 15, false}, {3, 13, true},  {3, 14, true},  {3, 15, true},
};
#define FIRST_PUBLISHING_COLUMN 8

struct row {
    const char *name;
    size_t position; /* in a struct full_layout */
    uint32_t cells[COUNT_OF(columns)];
};

/* The marks in a cell: the build has no such field; the field lies behind an object's header. */
#define NA LAYOUT_ABSENT
#define H 0x80000000U
#define ROW(field, ...) {#field, offsetof(struct full_layout, field), {__VA_ARGS__}},

static const struct row measured[] = {
#define MEASURED ROW
#define PUBLISHED(...)
#include "python/layout_table.inc"
#undef MEASURED
#undef PUBLISHED
};

static const struct row published[] = {
#define MEASURED(...)
#define PUBLISHED ROW
#include "python/layout_table.inc"
};

static uint32_t *field_at(struct full_layout *layout, size_t position)
{
    return (uint32_t *)((char *)layout + position);
}

/* COUNT_OF(columns) if there is none. */
static size_t column_of(const struct python_build *build)
{
    size_t index = 0;
    for (; index < COUNT_OF(columns); index++) {
        const struct column *column = &columns[index];
        if (build->version >> 16 == (uint32_t)(column->major << 8 | column->minor) &&
            build->free_threaded == column->free_threaded)
            break;
    }
    return index;
}

uint32_t python_unpublished_version(size_t index)
{
    if (index >= FIRST_PUBLISHING_COLUMN)
        return 0;
    const struct column *column = &columns[FIRST_PUBLISHING_COLUMN - 1 - index];
    return (uint32_t)column->major << 24 | (uint32_t)column->minor << 16;
}

bool layout_table_measured(const struct python_build *build, struct full_layout *layout)
{
    size_t column = column_of(build);
    if (column == COUNT_OF(columns))
        return false;
    memset(layout, 0xff, sizeof(*layout));
    for (const struct row *row = measured; row < measured + COUNT_OF(measured); row++) {
        uint32_t cell = row->cells[column];
        if (cell != NA && cell & H)
            cell = cell - H + (build->trace_refs ? TRACE_REFS_HEADER_SIZE : 0);
        *field_at(layout, row->position) = cell;
    }
    return true;
}

static const char *short_name(const struct row *row)
{
    return strchr(row->name, '.') + 1;
}

bool layout_table_apply_published(const struct python_build *build, struct bytes debug_offsets,
                                  struct full_layout *layout, struct error *error)
{
    size_t column = column_of(build) - FIRST_PUBLISHING_COLUMN;
    for (const struct row *row = published; row < published + COUNT_OF(published); row++) {
        if (row->cells[column] == NA)
            continue;
        struct cursor cursor = cursor_at(debug_offsets, row->cells[column]);
        uint64_t value = cursor_u64(&cursor);
        if (cursor.failed)
            return fail(error, ERROR_UNSUPPORTED, "they end before %s", short_name(row));
        if (value > MAX_PUBLISHED_VALUE)
            return fail(error, ERROR_UNSUPPORTED, "%s is %" PRIu64, short_name(row), value);
        *field_at(layout, row->position) = (uint32_t)value;
    }
    return true;
}

void python_layout_visit(const struct python_layout *layout,
                         void (*visit)(void *context, const char *name, uint32_t value), void *context)
{
    struct full_layout full = {.walk = *layout};
    for (const struct row *row = measured; row < measured + COUNT_OF(measured); row++)
        if (text_starts_with(row->name, "walk."))
            visit(context, short_name(row), *field_at(&full, row->position));
    visit(context, "thread.read_size", layout->thread.read_size);
    visit(context, "frame.read_size", layout->frame.read_size);
    visit(context, "code.read_size", layout->code.read_size);
}
