/* Works out where on the C stack each Python frame of a sample belongs.
 *
 * A run is the Python frames that one call of the interpreter's loop executes. Its anchor is an address in
 * that call's native frame, so the order of Python and native frames is the order of their addresses:
 *
 *   from 3.12    the run's entry frame, which the walk reports
 *   3.10, 3.11   its cframe: each points to the one before, in the copy of the stack
 *   before       nothing lies on the C stack, but a run is one frame: the loop's native frames are counted */
#pragma once

#include "bpf/layout.h"
#include "native/unwind.h"
#include "python/stack.h"

struct python_runs {
    struct vector records; /* struct frame_record: all but the FRAME_RUN_END ones, innermost first */
    struct vector ends;    /* size_t: for each run, the index in `records` just past it */
    struct vector anchors; /* uint64_t: for as many runs as have one */
    size_t tail;   /* where in `records` the outermost frame is followed by its segment's other records */
    bool has_root; /* no Python frame is missing */
};

struct python_runs python_runs_make(void);
void python_runs_free(struct python_runs *runs);

/* Replaces the runs with those of a sample's frames. `stack` may be empty; `is_cut` if it is not all there.
 */
void python_runs_split(struct python_runs *runs, struct bytes frames, const struct python_layout *layout,
                       const struct stack_copy *stack, bool is_cut);
/* Sets the anchors where the version has none of its own. `is_whole` is what unwind_stack said.
 * False if the native frames do not fit the Python ones. */
bool python_runs_count_loops(struct python_runs *runs, const struct python_layout *layout,
                             const struct vector *native_frames, bool is_whole);
