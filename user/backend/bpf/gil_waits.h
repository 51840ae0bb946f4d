/* Charges the time that threads wait for a GIL to the stack that holds it meanwhile.
 *
 * Each tick of a holder is one tick for every thread that is then waiting for its GIL. A running holder's
 * ticks are its timer samples; one that is off the CPU gets them from the passing of time. */
#pragma once

#include "backend/bpf/parked.h"

struct gil_waits {
    struct sampler_sink sink;
    uint64_t period_ns;
    struct buffer joined;
};

/* Call before any change to the process's parked threads, with the time of that change. */
void gil_waits_advance(struct gil_waits *waits, struct parked_process *process, uint64_t now_ns);
void gil_waits_charge(struct gil_waits *waits, struct parked_process *process,
                      const struct sample_record *holder, uint64_t now_ns, uint64_t ticks);
