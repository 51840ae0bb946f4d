/* Discovery in a Mach-O image, as a file and as the memory of a process. Its last bytes are dyld's tables. */
#include "fuzz.h"
#include "loaded.h"
#include "os/darwin/kernel.h"
#include "os/darwin/modules.h"

#define DYLD_SIZE 104

MUTATE_IN_PLACE

bool kernel_find_region(uint32_t pid, uint64_t address, struct kernel_region *region)
{
    (void)pid;
    *region = (struct kernel_region){.start = address};
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct loaded loaded = loaded_make(bytes_of(data, size));
    loaded_discover(&loaded, IMAGE_MACHO);
    for (enum module_search search = 0; search < MODULE_SEARCH_COUNT; search++) {
        struct vector modules = VECTOR_OF(struct process_module);
        darwin_find_modules(&loaded.process, search, LOADED_AT + size - DYLD_SIZE, &modules);
        process_modules_free(&modules);
    }
    return 0;
}
