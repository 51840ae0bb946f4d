#include "python/layout_table.h"

#include <inttypes.h>

#include "base/cursor.h"
#include "base/text.h"

/* No structure of CPython's comes near this size. */
#define MAX_PUBLISHED_VALUE (16U << 20)
#define TRACE_REFS_HEADER_SIZE 16

/* In rising order: a build belongs to the last column that it matches. */
static const struct column {
    uint32_t since; /* the first release, as PY_VERSION_HEX */
    bool free_threaded;
} columns[] = {
    {0x02070000, false}, {0x03060000, false}, {0x03070000, false}, {0x03070400, false}, {0x03080000, false},
    {0x03090000, false}, {0x030a0000, false}, {0x030b0000, false}, {0x030c0000, false}, {0x030d0000, false},
    {0x030e0000, false}, {0x030f0000, false}, {0x030d0000, true},  {0x030e0000, true},  {0x030f0000, true},
};
#define FIRST_PUBLISHING_COLUMN 9

enum abi {
    ABI_BASE,
    ABI_ARM64,
    ABI_MACOS,
    ABI_MACOS_ARM64,
    ABI_WINDOWS,
};

enum row_kind {
    ROW_MEASURED,
    ROW_DIFFERS,
    ROW_PUBLISHED, /* its cells start at FIRST_PUBLISHING_COLUMN */
};

struct row {
    enum row_kind kind;
    enum abi abi;
    const char *name;
    size_t position; /* in a struct full_layout */
    uint32_t cells[COUNT_OF(columns)];
};

/* The marks in a measured cell: the build has no such field; the field lies behind an object's header. */
#define NA LAYOUT_ABSENT
#define H 0x80000000U
#define ROW(kind, abi, field, ...) {kind, abi, #field, offsetof(struct full_layout, field), {__VA_ARGS__}},

static const struct row rows[] = {
#define MEASURED(...) ROW(ROW_MEASURED, ABI_BASE, __VA_ARGS__)
#define DIFFERS(abi, ...) ROW(ROW_DIFFERS, abi, __VA_ARGS__)
#define PUBLISHED(...) ROW(ROW_PUBLISHED, ABI_BASE, __VA_ARGS__)
#include "python/layout_table.inc"
};

static const struct {
    uint32_t interpreter_size;
    uint32_t thread_size;
    uint32_t gil;
    uint32_t offset;
} code_counters[] = {LAYOUT_CODE_COUNTERS};

static uint32_t *field_at(struct full_layout *layout, size_t position)
{
    return (uint32_t *)((char *)layout + position);
}

/* COUNT_OF(columns) if there is none. A release that is not known is taken to be the latest of its series. */
static size_t column_of(const struct python_build *build)
{
    uint32_t version = build->version & 0xffff ? build->version : build->version | 0xffff;
    size_t found = COUNT_OF(columns);
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        if (version >> 16 == columns[i].since >> 16 && version >= columns[i].since &&
            build->free_threaded == columns[i].free_threaded)
            found = i;
    return found;
}

static enum abi abi_of(const struct python_build *build)
{
    bool is_arm64 = build->cpu == IMAGE_CPU_ARM64;
    if (build->format == IMAGE_PE)
        return ABI_WINDOWS;
    if (build->format == IMAGE_MACHO)
        return is_arm64 ? ABI_MACOS_ARM64 : ABI_MACOS;
    return is_arm64 && !build->musl ? ABI_ARM64 : ABI_BASE;
}

bool layout_table_measured(const struct python_build *build, struct full_layout *layout)
{
    size_t column = column_of(build);
    if (column == COUNT_OF(columns))
        return false;
    memset(layout, 0xff, sizeof(*layout));
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        uint32_t cell = row->cells[column], *field = field_at(layout, row->position);
        if (row->kind == ROW_MEASURED && cell != NA)
            *field = (cell & ~H) + (cell & H && build->trace_refs ? TRACE_REFS_HEADER_SIZE : 0);
        else if (row->kind == ROW_DIFFERS && row->abi == abi_of(build))
            *field += cell;
    }
    return true;
}

uint32_t layout_table_code_counter(const struct layout_landmarks *published)
{
    for (size_t i = 0; i < COUNT_OF(code_counters); i++)
        if (code_counters[i].interpreter_size == published->interpreter_size &&
            code_counters[i].thread_size == published->thread_size && code_counters[i].gil == published->gil)
            return code_counters[i].offset;
    return LAYOUT_ABSENT;
}

static const char *short_name(const struct row *row)
{
    return strchr(row->name, '.') + 1;
}

bool layout_table_apply_published(const struct python_build *build, struct bytes debug_offsets,
                                  struct full_layout *layout, struct error *error)
{
    size_t column = column_of(build) - FIRST_PUBLISHING_COLUMN;
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (row->kind != ROW_PUBLISHED || row->cells[column] == NA)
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
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++)
        if (row->kind == ROW_MEASURED && text_starts_with(row->name, "walk."))
            visit(context, short_name(row), *field_at(&full, row->position));
    visit(context, "thread.read_size", layout->thread.read_size);
    visit(context, "frame.read_size", layout->frame.read_size);
    visit(context, "code.read_size", layout->code.read_size);
}
