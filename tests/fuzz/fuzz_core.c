/* A core file. It also stands for each file that it says was mapped. */
#include "fuzz.h"
#include "os/process.h"

#define MOST_TRIED 32

MUTATE_IN_PLACE

static void read_regions(struct process *process)
{
    uint8_t data[600];
    struct vector regions = VECTOR_OF(struct process_region);
    require(process_list_regions(process, &regions, &(struct error){0}));
    for (size_t i = 0; i < MIN(regions.count, MOST_TRIED); i++) {
        const struct process_region *region = vector_at(&regions, i);
        require(region->start < region->end);
        process_read(process, region->start, data, sizeof(data));
        process_read(process, region->end - 8, data, sizeof(data));
    }
    vector_free(&regions);
}

static void open_modules(struct process *process)
{
    struct error error;
    struct vector modules = VECTOR_OF(struct process_module);
    require(process_list_modules(process, &modules, &error));
    for (size_t i = 0; i < MIN(modules.count, MOST_TRIED); i++)
        image_close(process_open_module(process, vector_at(&modules, i), &error));
    process_modules_free(&modules);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    fuzz_set_file(bytes_of(data, size));
    struct process *process = process_open_core("core", &error);
    if (!process)
        return 0;
    read_regions(process);
    open_modules(process);
    struct vector threads = VECTOR_OF(struct process_thread);
    require(process_list_threads(process, &threads, &error));
    vector_free(&threads);
    char *command_line = process_command_line(process);
    require_utf8(command_line);
    free(command_line);
    process_close(process);
    return 0;
}
