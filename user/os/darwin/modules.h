/* The three ways to find the images in a macOS process. Private to os/darwin/. */
#pragma once

#include "os/process.h"

/* Cheapest first. Each finds, where it works, all that the one before it does. */
enum module_search {
    SEARCH_UUID_ARRAY, /* dyld's short list: the images from outside the system's shared cache */
    SEARCH_IMAGE_LIST, /* dyld's full list: hundreds of images, and hidden while dyld changes it */
    SEARCH_REGIONS,    /* whatever executable memory starts with a header; needs nothing of dyld */
    MODULE_SEARCH_COUNT,
};

/* Appends struct process_module items. The process runs on meanwhile, so any entry may be stale: one that
 * does not lead to a sound header is passed over, and nothing is read twice. `dyld_address` may be 0. */
void darwin_find_modules(struct process *process, enum module_search search, uint64_t dyld_address,
                         struct vector *modules);
