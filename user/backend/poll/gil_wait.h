/* Charges the time that threads wait for a GIL to the stack that holds it. */
#pragma once

#include "backend/poll/polled_process.h"

/* Delivers the round's ticks for each struct python_thread whose kept sample waits for a GIL that another's
 * holds. `joined` is scratch space. */
void gil_wait_charge(const struct sampling *sampling, const struct vector *threads, struct buffer *joined);
