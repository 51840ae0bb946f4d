/* From an image of CPython that a process has mapped to the runtime in that process. */
#pragma once

#include "python/locate.h"
#include "python/locate/examine.h"

/* One look at one process. */
struct resolver {
    struct process *process;
    const struct log *log;
    struct python_variables copies; /* in the main program, as addresses in the process */
    struct vector regions;          /* listed when first needed; the owner frees it */
};

const struct vector *resolver_regions(struct resolver *resolver);

/* Fails with ERROR_NOT_READY or ERROR_UNSUPPORTED. Messages do not name the image. */
bool resolver_find(struct resolver *resolver, const struct python_image *python, uint64_t module_address,
                   struct python_runtime *runtime, struct error *error);
