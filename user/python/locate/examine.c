#include "python/locate/examine.h"

#include <inttypes.h>

#include "python/locate/getter.h"

/* The built-in types alone make for more initialised data than this. */
#define MIN_DATA (64U << 10)
#define MAX_COOKIE_SEARCH (UINT64_C(64) << 20)

static const char head_function[] = "PyInterpreterState_Head";
static const char runtime_symbol[] = "_PyRuntime";
static const char runtime_section[] = "PyRuntime";
static const char current_thread_symbol[] = "_PyThreadState_Current";

bool python_image_is_possible(const struct image *image)
{
    for (size_t i = 0; i < image_segment_count(image); i++) {
        if (image_segment(image, i)->writable && image_segment(image, i)->file_size >= MIN_DATA)
            return true;
    }
    return false;
}

/* A function, since a program that merely uses libpython can define its variables. */
bool python_image_is_named(struct image *image)
{
    return image_find_export(image, head_function, &(uint64_t){0}) ||
           image_find_section(image, runtime_section, &(struct image_range){0});
}

static uint64_t if_variable(const struct image *image, uint64_t address)
{
    const struct image_segment *segment = image_segment_at(image, address);
    return segment && segment->writable ? address : 0;
}

static uint64_t exported_variable(struct image *image, const char *name)
{
    uint64_t address;
    return image_find_export(image, name, &address) ? if_variable(image, address) : 0;
}

static uint64_t named_variable(struct image *image, const char *name)
{
    uint64_t address;
    return image_find_symbol(image, name, &address) ? if_variable(image, address) : 0;
}

struct python_variables python_image_copies(struct image *image)
{
    return (struct python_variables){
        .runtime = exported_variable(image, runtime_symbol),
        .current_thread = exported_variable(image, current_thread_symbol),
    };
}

/* `interp_head` is static, so stripping removes its name, but not the function that returns it. */
static uint64_t find_lone_head(struct image *image)
{
    uint64_t address = named_variable(image, "interp_head");
    uint8_t code[16];
    if (address || !image_find_symbol(image, head_function, &address))
        return address;
    if (!image_read(image, address, code, sizeof(code)))
        return 0;
    return if_variable(image, getter_variable(image_cpu(image), bytes_of(code, sizeof(code)), address));
}

static bool found_by(struct python_image *python, const char *method, uint64_t address)
{
    python->variables.runtime = address;
    python->method = address ? method : NULL;
    return address != 0;
}

static bool find_by_name(struct image *image, struct python_image *python)
{
    if (found_by(python, "symbol", named_variable(image, runtime_symbol)))
        return true;
    python->variables.current_thread = named_variable(image, current_thread_symbol);
    if (python->variables.current_thread)
        return found_by(python, "symbol", find_lone_head(image));
    struct image_range section;
    return image_find_section(image, runtime_section, &section) &&
           found_by(python, "section", if_variable(image, section.address));
}

/* They are constants, so the file has them as the process does, and has them before it is loaded. */
static bool read_debug_offsets(struct image *image, uint64_t address, struct python_image *python)
{
    uint8_t offsets[DEBUG_OFFSETS_MAX_SIZE];
    if (!image_read(image, address, offsets, sizeof(offsets)) ||
        !python_build_from_debug_offsets(bytes_of(offsets, sizeof(offsets)), &python->build))
        return false;
    memcpy(python->debug_offsets, offsets, sizeof(offsets));
    return true;
}

/* The version that follows a cookie must be one that the image's text allows. */
static uint64_t find_cookie(const struct sweep *sweep, const struct python_strings *strings)
{
    for (size_t i = 0; i < sweep->size / sizeof(uint64_t); i++) {
        struct python_build build;
        if (memcmp(&sweep->words[i], DEBUG_OFFSETS_COOKIE, sizeof(uint64_t)) == 0 &&
            python_build_from_debug_offsets(sweep_bytes_from(sweep, i * sizeof(uint64_t)), &build) &&
            python_strings_allow(strings, build.version))
            return sweep->address + i * sizeof(uint64_t);
    }
    return 0;
}

static void find_by_cookie(struct image *image, struct python_image *python)
{
    uint64_t budget = MAX_COOKIE_SEARCH;
    struct sweep sweep;
    for (size_t i = 0; i < python->data_count; i++) {
        struct image_range range = {python->data[i].address, python->data[i].file_size};
        for (sweep_start(&sweep, sweep_source_image(image), range, &budget); sweep_next(&sweep);) {
            uint64_t address = find_cookie(&sweep, &python->strings);
            if (address && read_debug_offsets(image, address, python)) {
                found_by(python, "cookie", address);
                return;
            }
        }
    }
}

static bool read_version_symbol(struct image *image, uint32_t *version)
{
    uint64_t address;
    return image_find_symbol(image, "Py_Version", &address) &&
           image_read(image, address, version, sizeof(*version)) && *version;
}

static void list_data(const struct image *image, struct python_image *python)
{
    for (size_t i = 0; i < image_segment_count(image) && python->data_count < COUNT_OF(python->data); i++) {
        if (image_segment(image, i)->writable)
            python->data[python->data_count++] = *image_segment(image, i);
    }
}

bool python_image_examine(struct image *image, struct python_image *python)
{
    *python = (struct python_image){
        .build = {.format = image_format(image), .cpu = image_cpu(image)},
        .header_address = image_header_address(image),
    };
    /* The text comes first, as it dismisses another program without loading its symbol table. */
    bool has_text = python_strings_read(image, &python->strings);
    if (!has_text && !python_image_is_named(image))
        return false;
    list_data(image, python);
    python->build.musl = image_uses_musl(image);

    if (!find_by_name(image, python))
        find_by_cookie(image, python);
    if (python->method && read_debug_offsets(image, python->variables.runtime, python))
        return true;

    python->build.trace_refs = python->strings.trace_refs;
    python->variables.code_counter = named_variable(image, "_Py_next_func_version");
    if (read_version_symbol(image, &python->build.version))
        return true;
    python->build.version = python->strings.version;
    return has_text;
}

void python_image_explain(const char *path, const struct python_image *python, const struct log *log)
{
    static const struct {
        const char *method;
        const char *failure;
    } steps[] = {
        {"symbol", "neither _PyRuntime nor interp_head is named"},
        {"section", "there is no PyRuntime section"},
        {"cookie", "no writable segment holds \"" DEBUG_OFFSETS_COOKIE "\""},
    };
    log_detail(log, "%s: CPython", path);
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        if (python->method && strcmp(python->method, steps[i].method) == 0) {
            log_detail(log, "  %s: the runtime is linked at 0x%" PRIx64, python->method,
                       python->variables.runtime);
            return;
        }
        log_detail(log, "  %s: %s", steps[i].method, steps[i].failure);
    }
}

void python_image_explain_absence(const char *path, bool is_possible, const struct log *log)
{
    log_detail(log, "%s: not CPython%s", path, is_possible ? "" : ": it has too little initialised data");
    if (!is_possible)
        return;
    log_detail(log, "  symbol, section: none leads to a runtime of a known version");
    log_detail(log, "  cookie, data-scan, heap-scan: not tried, as it lacks the text that every CPython has");
}

bool python_image_layout(const struct python_image *python, const struct python_build *build,
                         struct python_layout *layout, struct error *error)
{
    if (!build->version) {
        fail(error, ERROR_NOT_READY, "its text does not settle which version of CPython it is");
        return error_remedy(error, "The version can be told once the interpreter has started.");
    }
    return python_layout_for(build, bytes_of(python->debug_offsets, sizeof(python->debug_offsets)), layout,
                             error);
}
