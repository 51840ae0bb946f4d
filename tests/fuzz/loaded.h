/* A process that has loaded one file, byte for byte, at LOADED_AT. A second copy serves as its heap. */
#pragma once

#include "os/process_operations.h"
#include "seeds/addresses.h"

struct loaded {
    struct process process;
    struct bytes file;
    bool can_open_file;
};

/* Calls fuzz_set_file. There is nothing to close. */
struct loaded loaded_make(struct bytes file);

/* Looks for CPython in it, and asks its image all that an image can be asked: as a file, then in memory. */
void loaded_discover(struct loaded *loaded, enum image_format format);
