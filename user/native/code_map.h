/* Which file each process's instructions come from. */
#pragma once

#include "native/code_file.h"

/* What an address holds. */
struct code_place {
    bool is_code;
    bool is_interpreter;    /* it is in the file that holds the Python runtime */
    struct code_file *file; /* NULL for code made at run time */
    struct code_site *site; /* likewise */
};

struct code_maps;
/* One process's. */
struct code_map;

struct code_maps *code_maps_create(void);
void code_maps_destroy(struct code_maps *maps);

struct code_map_request {
    struct process *process;
    uint64_t incarnation;
    uint64_t interpreter_address; /* of that module's header */
    uint64_t time_ns;             /* of the sample */
    uint32_t code_pages;          /* see struct native_record */
};

/* The map to unwind one sample with. It and all that it gives are valid until the next call, which may close
 * files and forget processes that have not been used for a while. */
struct code_map *code_maps_select(struct code_maps *maps, const struct code_map_request *request);
struct code_place code_map_find(struct code_map *map, uint64_t address);
/* Reads the mappings again, unless they are newer than the sample. True if it did. */
bool code_map_refresh(struct code_map *map);
