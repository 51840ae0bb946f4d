/* What only a Mach-O image has. */
#pragma once

#include "image/image.h"

#define MACHO_UUID_SIZE 16

struct macho_summary {
    bool is_program;               /* and not a library, a bundle or dyld */
    bool is_in_shared_cache;       /* one of the system's libraries, which dyld maps all as one */
    uint8_t uuid[MACHO_UUID_SIZE]; /* the linker's hash of the contents; zeros if it has none */
};

/* The image must be in IMAGE_MACHO form. */
struct macho_summary macho_summary(const struct image *image);
