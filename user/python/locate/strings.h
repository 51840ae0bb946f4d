/* Recognises CPython, and its version, by the text that every build holds. */
#pragma once

#include "python/locate/sweep.h"

struct python_strings {
    uint64_t series;  /* the minor versions that the text speaks for, a bit each; normally one */
    uint32_t version; /* as PY_VERSION_HEX; only the series if releases compete, and 0 if series do */
    bool trace_refs;
};

/* False if the image is not CPython. */
bool python_strings_read(struct image *image, struct python_strings *strings);
bool python_strings_allow(const struct python_strings *strings, uint32_t version);

/* CPython composes the text of `sys.version` in a zero-filled variable when it starts. Returns the version
 * in the last such text in `range` that `strings` allows, or 0. */
uint32_t python_banner_version(struct process *process, struct image_range range,
                               const struct python_strings *strings, uint64_t *budget);
