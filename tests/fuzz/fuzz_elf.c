/* Discovery in an ELF image, as a file and as the memory of a process. */
#include "fuzz.h"
#include "loaded.h"

MUTATE_IN_PLACE

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct loaded loaded = loaded_make(bytes_of(data, size));
    loaded_discover(&loaded, IMAGE_ELF);
    return 0;
}
