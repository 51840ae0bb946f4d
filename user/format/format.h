/* The file formats, behind one interface. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
#include "profile/profile.h"

enum line_style {
    LINES_EXACT,
    LINES_FUNCTION, /* -F: the function's first line */
    LINES_NONE,     /* --nolineno */
};

/* How to show a profile. `{0}` is the default. */
struct format_options {
    enum line_style lines;
    bool full_filenames;
    bool threads;   /* a frame for each thread at the root, in formats that have no place for labels */
    bool processes; /* the same for each process */
    const char *title;
    /* Appends the text of a frame's source file to `text`. Without this hook no source is shown. */
    bool (*read_source)(void *context, const char *path, struct buffer *text);
    void *source_context;
    const struct profile *base; /* show the change from this profile, in formats that can */
    bool normalize;             /* compare shares of the whole with it, and not times */
};

struct format {
    const char *name;
    const char *extension; /* of a default file name, without the dot */
    const char *media_type;
    bool needs_timeline; /* without one, it lays the stacks end to end */
    bool is_binary;
    bool shows_source;
    bool can_compare; /* heeds format_options.base */
    const char *summary;
    /* Errors of the stream itself are left for its owner to find. */
    bool (*write)(const struct profile *profile, const struct format_options *options, FILE *out,
                  struct error *error);
};

/* NULL past the last. The first is the default. */
const struct format *format_at(size_t index);
/* Fails with ERROR_USAGE, listing the formats. */
const struct format *format_named(const char *name, struct error *error);
/* NULL unless the extension makes it clear. */
const struct format *format_for_path(const char *path);

/* Every key that has ticks, as a struct profile_event with no time, in order of labels and then stack. */
struct vector format_list_samples(const struct profile *profile);
/* What a tick of the base is worth in ticks of the profile. */
double format_base_scale(const struct profile *profile, const struct format_options *options);
/* How long so many ticks last. */
uint64_t format_ticks_to_ns(uint64_t ticks, uint32_t rate);
