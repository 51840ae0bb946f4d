/* Strings, values, thread names, tasks and greenlets, over arbitrary memory. */
#include "fuzz.h"
#include "recording.h"

MUTATE_IN_PLACE

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct replay replay;
    if (replay_open(&replay, bytes_of(data, size)))
        read_objects(&replay.process, &replay.runtime, replay.recording);
    return 0;
}
