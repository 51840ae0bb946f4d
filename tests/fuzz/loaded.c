#include "loaded.h"

#include "base/alloc.h"
#include "fuzz.h"
#include "python/locate.h"

/* Zeros follow the file up to here. */
#define MAPPED_SIZE (1U << 18)

static struct loaded *loaded_of(struct process *process)
{
    return (struct loaded *)process;
}

static bool read_memory(struct process *process, uint64_t address, void *data, size_t size)
{
    struct bytes file = loaded_of(process)->file;
    uint64_t offset = address - (address < HEAP_AT ? LOADED_AT : HEAP_AT);
    if (offset > MAPPED_SIZE || size > MAPPED_SIZE - offset)
        return false;
    memset(data, 0, size);
    if (offset < file.size)
        memcpy(data, file.data + offset, MIN(size, file.size - offset));
    return true;
}

static bool list_modules(struct process *process, struct vector *modules, struct error *error)
{
    (void)process;
    (void)error;
    *(struct process_module *)vector_push(modules) = (struct process_module){.path = xstrdup("/input"),
                                                                             .header_address = LOADED_AT,
                                                                             .end = LOADED_AT + MAPPED_SIZE,
                                                                             .is_main = true};
    return true;
}

static bool list_regions(struct process *process, struct vector *regions, struct error *error)
{
    (void)process;
    (void)error;
    for (uint64_t start = LOADED_AT; start <= HEAP_AT; start += HEAP_AT - LOADED_AT)
        *(struct process_region *)vector_push(regions) = (struct process_region){
            start, start + MAPPED_SIZE, .writable = true, .executable = true, .anonymous = start == HEAP_AT};
    return true;
}

static int open_module_file(struct process *process, const struct process_module *module)
{
    (void)module;
    return loaded_of(process)->can_open_file ? fuzz_open_file() : -1;
}

struct loaded loaded_make(struct bytes file)
{
    static const struct process_operations operations = {.read = read_memory,
                                                         .list_modules = list_modules,
                                                         .list_regions = list_regions,
                                                         .open_module_file = open_module_file};
    fuzz_set_file(file);
    return (struct loaded){{.operations = &operations}, file, true};
}

static void question(struct image *image)
{
    uint8_t data[64];
    uint64_t address = 0;
    struct image_range section = {0};
    image_uses_musl(image);
    image_find_export(image, "PyInterpreterState_Head", &address);
    image_find_symbol(image, "interp_head", &address);
    image_read(image, address, data, sizeof(data));
    image_find_section(image, "PyRuntime", &section);
    image_read(image, section.address + section.size - 8, data, sizeof(data));
    for (size_t i = 0; i < image_segment_count(image); i++)
        require(image_segment(image, i)->size <= UINT64_MAX - image_segment(image, i)->address);
}

static void check_line(void *context, const char *line)
{
    (void)context;
    require_utf8(line);
}

static void locate(struct process *process)
{
    struct log log = {.verbose = true, .write = check_line};
    struct python_runtime runtime;
    struct error error = {0};
    struct locator *locator = locator_create(&log);
    require(locator_find(locator, process, &runtime, &error) ? runtime.method != NULL : error.message[0]);
    locator_destroy(locator);
}

void loaded_discover(struct loaded *loaded, enum image_format format)
{
    const struct process_module module = {.header_address = LOADED_AT};
    for (int is_file = 1; is_file >= 0; is_file--) {
        loaded->can_open_file = is_file;
        struct error error = {0};
        struct image *image = process_open_module(&loaded->process, &module, &error);
        require(image || error.message[0]);
        if (image && image_format(image) == format) {
            question(image);
            locate(&loaded->process);
        }
        image_close(image);
    }
}
