/* What an executable or library says about the CPython in it, before any process is looked at. */
#pragma once

#include "base/log.h"
#include "python/layout.h"
#include "python/locate/strings.h"

#define PYTHON_IMAGE_MAX_DATA 8

/* Link-time addresses; 0 where there is none, or it is unknown. */
struct python_variables {
    uint64_t runtime;        /* `_PyRuntime`, or `interp_head` up to 3.6 */
    uint64_t current_thread; /* `_PyThreadState_Current`, up to 3.6 */
    uint64_t code_counter;   /* `_Py_next_func_version`, in 3.12 */
};

/* Plain data. */
struct python_image {
    struct python_build build; /* its version is 0 if only a running process can tell */
    struct python_strings strings;
    uint64_t header_address;
    struct python_variables variables;
    const char
        *method; /* static: "symbol", "section" or "cookie"; NULL if only a scan can find the runtime */
    struct image_segment data[PYTHON_IMAGE_MAX_DATA]; /* the writable segments */
    size_t data_count;
    uint8_t debug_offsets[DEBUG_OFFSETS_MAX_SIZE]; /* zeros before 3.13 */
};

/* Each of these is cheap. The first rules an image out; the second, if true, all but rules it in. */
bool python_image_is_possible(const struct image *image);
bool python_image_is_named(struct image *image);
/* The variables of a libpython that the loader moves into this program, by copy relocations. */
struct python_variables python_image_copies(struct image *image);

/* May read all of the image's constants. False if it is not CPython. */
bool python_image_examine(struct image *image, struct python_image *python);
/* These log the outcome of each method, as details. */
void python_image_explain(const char *path, const struct python_image *python, const struct log *log);
void python_image_explain_absence(const char *path, bool is_possible, const struct log *log);
/* The build must be `python->build`, or that with a better version. */
bool python_image_layout(const struct python_image *python, const struct python_build *build,
                         struct python_layout *layout, struct error *error);
