/* A profile: how many ticks each stack got, under each set of labels.
 *
 * Strings, frames, stacks and label sets are interned and named by small numbers that count up from 0, so
 * memory follows what is distinct and not how long the recording ran. A profile stands alone: ids mean
 * nothing in another one. Every string is valid UTF-8 with no zero byte, but may hold control characters. */
#pragma once

#include "base/error.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/trie.h"
#include "bpf/record.h"

enum profile_mode {
    MODE_CPU,
    MODE_WALL,
    MODE_GIL,
    MODE_GIL_WAIT,
    MODE_EXCEPTION,
    MODE_COUNT,
};

enum profile_frame_kind {
    PROFILE_FRAME_PYTHON,
    PROFILE_FRAME_NATIVE,
    PROFILE_FRAME_KERNEL,
    PROFILE_FRAME_MARKER, /* of pyebpf's own making, such as [gc]; has only a name */
};

/* The names of markers that more than one module makes or looks for. */
#define MARKER_UNKNOWN "[unknown]"
#define MARKER_TRUNCATED "[truncated]"
#define MARKER_BLOCKED "[blocked]"
#define MARKER_RUNNABLE "[waiting for CPU]"
#define MARKER_GIL_HOLDER "[GIL held by]" /* parts a waiter's frames from the holder's */

#define EMPTY_STRING 0
#define EMPTY_STACK TRIE_ROOT

struct profile_frame {
    uint32_t kind;
    uint32_t name; /* a string */
    uint32_t file; /* a string: the path as the target has it; for native code without one, the library */
    uint32_t short_file; /* a string: the same from its top package on */
    int32_t line;        /* 0 if unknown */
    int32_t first_line;  /* where the function starts; 0 if unknown */
    uint32_t library;    /* a string: the path of a native frame's file */
    uint32_t build_id;   /* a string: that file's, in hex */
    uint64_t offset;     /* of a native frame's instruction in that file */
};

/* Stacks form a tree. A stack's id is greater than its caller's. */
struct profile_stack {
    uint32_t caller; /* the stack without its leaf */
    uint32_t frame;  /* for EMPTY_STACK, beyond every frame's id */
};

struct profile_labels {
    uint64_t tid;          /* 0 if unknown */
    uint32_t pid;          /* 0 if unknown */
    uint32_t interpreter;  /* the id of the innermost one */
    uint32_t command_line; /* this and the rest are strings */
    uint32_t thread_name;
    uint32_t container;
    uint32_t pod;
};

struct profile_key {
    uint32_t stack;
    uint32_t labels;
};

struct profile_event {
    uint64_t time_ns; /* from the profile's start to the end of the last tick */
    struct profile_key key;
    uint64_t ticks;
};

struct profile_info {
    enum profile_mode mode;
    uint32_t rate;     /* ticks a second */
    uint64_t start_ns; /* since 1970; 0 if unknown */
    uint64_t duration_ns;
    uint64_t ticks;
    uint64_t gil_ticks; /* those in which the thread held the GIL */
    uint64_t losses[LOSS_REASON_COUNT];
};

struct profile {
    struct profile_info info;
    struct intern_table strings;
    struct intern_table frames;
    struct trie stacks;
    struct intern_table label_sets;
    struct map counts; /* struct profile_key to uint64_t ticks */
    FILE *timeline;    /* every profile_event as it came, or NULL if they are not kept */
};

struct profile *profile_create(enum profile_mode mode, uint32_t rate);
void profile_destroy(struct profile *profile);

/* Invalid UTF-8 is spelled out. */
uint32_t profile_add_string(struct profile *profile, struct bytes text);
uint32_t profile_add_frame(struct profile *profile, const struct profile_frame *frame);
uint32_t profile_add_marker(struct profile *profile, const char *name);
uint32_t profile_add_stack(struct profile *profile, uint32_t caller, uint32_t frame);
uint32_t profile_add_labels(struct profile *profile, const struct profile_labels *labels);
void profile_add_event(struct profile *profile, const struct profile_event *event);

/* These stay valid as long as the profile. */
const char *profile_string(const struct profile *profile, uint32_t id);
const struct profile_frame *profile_frame(const struct profile *profile, uint32_t id);
const struct profile_labels *profile_labels(const struct profile *profile, uint32_t id);

struct profile_stack profile_stack(const struct profile *profile, uint32_t id);

/* From now on, events are also written to `spill`, an empty temporary file that the profile closes. */
void profile_keep_timeline(struct profile *profile, FILE *spill);
/* Calls `visit` for each event kept, in the order added. More can be added afterwards. */
bool profile_replay(const struct profile *profile, void (*visit)(void *, const struct profile_event *),
                    void *context, struct error *error);

/* Bytes allocated. */
size_t profile_memory(const struct profile *profile);

/* As --mode spells it. */
const char *profile_mode_name(enum profile_mode mode);
/* Lower case with underscores, as a metric's label. */
const char *profile_loss_name(enum loss_reason reason);
