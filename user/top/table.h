/* Adds up a history's ticks into the rows of one view.
 *
 * A table is built once, and then follows the history slice by slice, so a refresh costs no more after a day
 * than after a second. */
#pragma once

#include "top/history.h"

enum table_view {
    VIEW_FUNCTIONS,
    VIEW_TREE,
    VIEW_THREADS,
    VIEW_PROCESSES,
    VIEW_CONTAINERS,
    VIEW_HOLDERS, /* in gil-wait mode: the functions that held the GIL */
    VIEW_DETAIL,  /* one function's lines, callers and callees */
};

enum table_section {
    SECTION_MAIN,
    SECTION_LINES,
    SECTION_CALLERS,
    SECTION_CALLEES,
};

/* Strings are ids in the history's profile. */
struct table_function {
    uint32_t kind;
    uint32_t name;
    uint32_t file; /* for native code, the library */
    int32_t first_line;
};

/* A thread, a process, a container; or with no field set, everything. */
struct table_group {
    uint64_t tid;
    uint32_t pid;
    uint32_t container; /* its string plus one */
};

struct table_query {
    enum table_view view;
    bool by_line;
    bool of_holders;                /* count the frames that held the GIL, and not those that waited */
    struct table_group scope;       /* whose ticks count */
    struct table_function function; /* of VIEW_DETAIL */
};

#define NO_ROW UINT32_MAX

struct table_key {
    struct table_group group;
    struct table_function function;
    int64_t line;
    uint32_t section;
    uint32_t parent; /* in the tree, the caller's row; otherwise NO_ROW */
};

struct table_ticks {
    uint64_t own;
    uint64_t total;
};

enum table_fold {
    FOLD_AUTOMATIC,
    FOLD_OPEN,
    FOLD_CLOSED,
};

struct table_row {
    struct table_key key;
    uint32_t example; /* a frame of the row's function, or a label set of its group */
    enum table_fold fold;
    uint64_t last_stack; /* the last one counted in `total`, so that recursion counts once */
    struct table_ticks ever;
    struct table_ticks slices[HISTORY_SLICES]; /* newest first */
};

struct table {
    struct table_query query;
    struct vector rows; /* struct table_row; a row keeps its index */
    struct map indexes; /* struct table_key to uint32_t */
    struct vector path; /* scratch: the frames of a stack, leaf first */
    uint64_t stack_count;
};

/* Replaces what the table held. `{0}` is a table that holds nothing. */
void table_build(struct table *table, const struct history *history, const struct table_query *query);
/* To be called after each history_add. */
void table_follow(struct table *table, const struct history *history);
void table_free(struct table *table);

struct table_ticks table_window_ticks(const struct table_row *row, const struct history *history);

static inline bool table_has_groups(const struct table *table)
{
    return table->query.view >= VIEW_THREADS && table->query.view <= VIEW_CONTAINERS;
}
