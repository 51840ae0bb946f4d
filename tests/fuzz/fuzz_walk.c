/* Published offsets, the kernel's walk and the userspace backend's checks, over arbitrary memory. */
#include "fuzz.h"
#include "recording.h"

MUTATE_IN_PLACE

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct replay replay;
    if (replay_open(&replay, bytes_of(data, size)))
        read_stacks(&replay.process, &replay.runtime, NULL);
    return 0;
}
