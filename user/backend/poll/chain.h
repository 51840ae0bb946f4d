/* Checks that a snapshot holds a chain of frames that a moving thread really had.
 *
 * The pointer to the running frame and the frames themselves are copied at different moments. Frames that
 * have returned in between stay in memory and look whole, under callers that have since moved on. */
#pragma once

#include "backend/poll/snapshot.h"
#include "python/layout_liveness.h"

struct chain_checker {
    struct snapshot *snapshot;
    const struct python_layout *layout;
    struct frame_liveness liveness;
};

/* Makes the snapshot's copy of this thread state lead to a chain that can be trusted. `root` is the thread's
 * outermost frame when last seen, or 0, and is kept up to date. False if no such chain was to be had. */
bool chain_settle(const struct chain_checker *checker, uint64_t state, uint64_t *root);
