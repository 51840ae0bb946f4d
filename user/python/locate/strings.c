#include "python/locate/strings.h"

#include "base/cursor.h"

#define MAX_SEARCHED (UINT64_C(128) << 20)
/* CPython's constants lie together: how far from the landmark the others are sought, and at how many. */
#define REACH (UINT64_C(4) << 20)
#define MAX_LANDMARKS 4
/* A read-only segment of this size shows that constants are kept apart from code. */
#define MIN_CONSTANTS (128U << 10)
#define SERIES_MASK 0xffff0000U

static const char landmark[] = "Fatal Python error: ";

enum marker {
    MARKER_SYS,
    MARKER_PYTHON_2,
    MARKER_SINCE_2_7,
    MARKER_TRACE_REFS,
    MARKER_COUNT,
};

/* "$" stands for the zero byte. Spelled so, they do not make pyebpf itself look like CPython. */
static const char *const markers[MARKER_COUNT] = {
    [MARKER_SYS] = "hexversion$",
    [MARKER_PYTHON_2] = "py3kwarning$",
    [MARKER_SINCE_2_7] = "float_repr_style$",
    [MARKER_TRACE_REFS] = "Remaining object addresses:\n$",
};

static uint32_t series_of(uint32_t major, uint32_t minor)
{
    return major << 24 | minor << 16;
}

static uint64_t series_bit(uint32_t version)
{
    uint32_t major = version >> 24;
    uint32_t minor = (version >> 16) & 0xff;
    if (major == 2 && minor < 8)
        return UINT64_C(1) << minor;
    return major == 3 && minor < 56 ? UINT64_C(1) << (8 + minor) : 0;
}

bool python_strings_allow(const struct python_strings *strings, uint32_t version)
{
    return (strings->series & series_bit(version)) != 0;
}

#define TAKE(cursor, literal) cursor_accept(cursor, bytes_of(literal, sizeof(literal) - 1))

/* One or two digits. */
static bool take_number(struct cursor *cursor, uint32_t *number)
{
    size_t digits = 0;
    for (*number = 0; digits < 2 && cursor_remaining(cursor); digits++) {
        uint8_t next = cursor->bytes.data[cursor->offset];
        if (next < '0' || next > '9')
            break;
        *number = *number * 10 + (cursor_u8(cursor) - '0');
    }
    return digits > 0;
}

/* Such as "3.8.18" or "3.9.0rc1+". Returns 0 for anything else. */
static uint32_t take_version(struct cursor *cursor)
{
    uint32_t major;
    uint32_t minor;
    uint32_t micro;
    if (!take_number(cursor, &major) || !TAKE(cursor, ".") || !take_number(cursor, &minor) ||
        !TAKE(cursor, ".") || !take_number(cursor, &micro))
        return 0;
    uint32_t level = 0xf;
    if (TAKE(cursor, "a"))
        level = 0xa;
    else if (TAKE(cursor, "b"))
        level = 0xb;
    else if (TAKE(cursor, "rc"))
        level = 0xc;
    uint32_t serial = 0;
    if (level != 0xf && (!take_number(cursor, &serial) || serial > 0xf))
        return 0;
    TAKE(cursor, "+");
    return series_of(major, minor) | micro << 8 | level << 4 | serial;
}

/* The next allowed version in the piece, or 0. What precedes it does not matter: a linker stores a string
 * as the tail of a longer one. Leaves the cursor behind it. */
static uint32_t next_version(const struct sweep *sweep, const struct python_strings *strings,
                             struct cursor *cursor)
{
    const uint8_t *data = sweep->bytes.data;
    for (size_t at = cursor->offset; at < sweep->size && at + 3 < sweep->bytes.size; at++) {
        if (data[at + 1] != '.' || (data[at] != '2' && data[at] != '3'))
            continue;
        *cursor = cursor_at(sweep->bytes, at);
        uint32_t version = take_version(cursor);
        if (python_strings_allow(strings, version))
            return version;
    }
    return 0;
}

static bool holds_marker(const struct sweep *sweep, const char *marker)
{
    struct bytes text = bytes_of(marker, strlen(marker) - 1);
    for (size_t at = 0; sweep_find(sweep, text, &at); at += text.size) {
        struct cursor cursor = cursor_at(sweep->bytes, at + text.size);
        if (TAKE(&cursor, "\0"))
            return true;
    }
    return false;
}

/* From 3.3, `sys.implementation.cache_tag` names the series: "cpython-38". */
static uint64_t series_of_cache_tags(const struct sweep *sweep)
{
    struct bytes prefix = bytes_of_string("cpython-");
    uint64_t series = 0;
    for (size_t at = 0; sweep_find(sweep, prefix, &at); at += prefix.size) {
        struct cursor cursor = cursor_at(sweep->bytes, at + prefix.size);
        uint32_t minor;
        if (TAKE(&cursor, "3") && take_number(&cursor, &minor) && TAKE(&cursor, "\0"))
            series |= series_bit(series_of(3, minor));
    }
    return series;
}

static bool read_series(struct image *image, struct image_range range, struct python_strings *strings)
{
    bool found[MARKER_COUNT] = {0};
    uint64_t series = 0;
    struct sweep sweep;
    for (sweep_start(&sweep, sweep_source_image(image), range, &(uint64_t){range.size});
         sweep_next(&sweep);) {
        series |= series_of_cache_tags(&sweep);
        for (size_t i = 0; i < MARKER_COUNT; i++)
            found[i] = found[i] || holds_marker(&sweep, markers[i]);
    }
    if (found[MARKER_PYTHON_2])
        series |= series_bit(series_of(2, found[MARKER_SINCE_2_7] ? 7 : 6));
    if (!found[MARKER_SYS] || !series)
        return false;
    *strings = (struct python_strings){.series = series, .trace_refs = found[MARKER_TRACE_REFS]};
    return true;
}

/* The true version is always among the strings, so it is known as far as they all agree. */
static uint32_t read_version(struct image *image, struct image_range range,
                             const struct python_strings *strings)
{
    uint32_t agreed = 0;
    struct sweep sweep;
    for (sweep_start(&sweep, sweep_source_image(image), range, &(uint64_t){range.size});
         sweep_next(&sweep);) {
        struct cursor cursor = {0};
        for (uint32_t version; (version = next_version(&sweep, strings, &cursor)) != 0;) {
            if (!TAKE(&cursor, "\0"))
                continue;
            if (agreed && ((agreed ^ version) & SERIES_MASK))
                return 0;
            agreed = !agreed || agreed == version ? version : version & SERIES_MASK;
        }
    }
    return agreed;
}

static struct image_range surroundings(const struct image_segment *segment, uint64_t address)
{
    uint64_t before = MIN(address - segment->address, REACH);
    uint64_t after = MIN(segment->address + segment->file_size - address, REACH);
    return (struct image_range){address - before, before + after};
}

struct search {
    struct image *image;
    uint64_t budget;
    size_t landmarks;
};

/* Moves the start of `range` past the next landmark. */
static bool next_landmark(struct search *search, struct image_range *range)
{
    struct sweep sweep;
    uint64_t budget = search->budget;
    for (sweep_start(&sweep, sweep_source_image(search->image), *range, &budget); sweep_next(&sweep);) {
        search->budget -= MIN(search->budget, sweep.size);
        size_t at = 0;
        if (sweep_find(&sweep, bytes_of_string(landmark), &at)) {
            uint64_t passed = sweep.address + at + 1 - range->address;
            *range = (struct image_range){range->address + passed, range->size - passed};
            return true;
        }
    }
    search->budget = budget;
    return false;
}

static bool search_segment(struct search *search, const struct image_segment *segment,
                           struct python_strings *strings)
{
    struct image_range rest = {segment->address, segment->file_size};
    for (; search->landmarks < MAX_LANDMARKS && next_landmark(search, &rest); search->landmarks++) {
        struct image_range range = surroundings(segment, rest.address);
        if (read_series(search->image, range, strings)) {
            strings->version = read_version(search->image, range, strings);
            return true;
        }
    }
    return false;
}

static bool keeps_constants_apart(const struct image *image)
{
    if (image_format(image) == IMAGE_MACHO) /* its large read-only segment is the symbol table */
        return false;
    for (size_t i = 0; i < image_segment_count(image); i++) {
        const struct image_segment *segment = image_segment(image, i);
        if (!segment->writable && !segment->executable && segment->file_size >= MIN_CONSTANTS)
            return true;
    }
    return false;
}

bool python_strings_read(struct image *image, struct python_strings *strings)
{
    struct search search = {.image = image, .budget = MAX_SEARCHED};
    bool skip_code = keeps_constants_apart(image);
    for (size_t i = 0; i < image_segment_count(image); i++) {
        const struct image_segment *segment = image_segment(image, i);
        if (!segment->writable && !(segment->executable && skip_code) &&
            search_segment(&search, segment, strings))
            return true;
    }
    return false;
}

uint32_t python_banner_version(struct process *process, struct image_range range,
                               const struct python_strings *strings, uint64_t *budget)
{
    uint32_t last = 0;
    struct sweep sweep;
    for (sweep_start(&sweep, process_memory(process), range, budget); sweep_next(&sweep);) {
        struct cursor cursor = {0};
        for (uint32_t version; (version = next_version(&sweep, strings, &cursor)) != 0;) {
            /* "3.8.18 (default, ...", or with a distributor's name: "3.8.18 | packaged by ..." */
            if (TAKE(&cursor, " (") || TAKE(&cursor, " |"))
                last = version;
        }
    }
    return last;
}
