/* From an image of CPython that a process has mapped to the runtime in that process. */
#pragma once

#include "python/locate.h"
#include "python/locate/examine.h"

/* One look at one process. */
struct process_look {
    struct process *process;
    const struct log *log;
    struct python_variables copies; /* in the main program, as addresses in the process */
    struct vector regions;          /* listed when first needed; the owner frees it */
};

/* Fails with ERROR_NOT_READY or ERROR_UNSUPPORTED. Messages do not name the image. */
bool resolve_runtime(struct process_look *look, const struct python_image *python, uint64_t module_address,
                     struct python_runtime *runtime, struct error *error);
