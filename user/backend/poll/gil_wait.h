/* Charges the time that threads wait for a GIL to the stack that holds it.
 *
 * A waiter wakes every few milliseconds to ask again, and shows no futex from then until it has had a CPU.
 * The rounds that find it so are unclear. They count once it is found waiting again, unless it has done some
 * work in between. */
#pragma once

#include "backend/poll/sampling.h"

/* Delivers the round's ticks for each struct python_thread whose kept sample waits for a GIL, and counts the
 * `missed_ticks` before them as lost. `joined` is scratch space. */
void gil_wait_charge(struct sampling *sampling, const struct round *round, uint64_t missed_ticks,
                     const struct vector *threads, struct buffer *joined);
