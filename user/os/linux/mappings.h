/* A process's memory mappings, from /proc or from a core file, and the modules that they add up to. */
#pragma once

#include "base/bytes.h"
#include "os/process.h"

struct mapping {
    struct process_region region;
    bool readable;
    uint64_t device;
    uint64_t inode;
    const char *path; /* borrowed; "" if there is none */
};

/* Appends a struct mapping for each line of a maps file. Their paths are cut out of `text`, in place. */
void mappings_parse(char *text, struct vector *mappings);
/* The main program is the module that holds `entry_address`. */
void mappings_to_modules(const struct vector *mappings, uint64_t entry_address, struct vector *modules);
void mappings_to_regions(const struct vector *mappings, struct vector *regions);

/* One value from an auxiliary vector, or 0. */
uint64_t auxv_value(struct bytes auxv, uint64_t type);
