/* How the kernel keeps each thread's time in the modes that count waiting, and what it tells the loader.
 *
 * A spell is a stretch on a CPU, or off one. A stack cannot change while its thread is off the CPU, so it is
 * walked as the thread leaves, and sent as a sample with no ticks whose time is the spell's start. The ticks
 * follow in a RECORD_WAIT_END. */
#pragma once

#include "bpf/record.h"

#define MAX_THREADS 32768

enum thread_place {
    PLACE_ON_CPU,
    PLACE_WALKED,    /* this and the rest are off it */
    PLACE_NO_FRAMES, /* nothing that the mode counts */
    PLACE_UNWALKED,
    PLACE_NEVER_RAN, /* since the process was attached */
    PLACE_EXITED,
};

/* Keyed by the kernel's own id for the thread. */
struct thread_clock {
    struct record_header process;
    uint32_t tid; /* in pyebpf's PID namespace */
    uint32_t place;
    uint64_t since_ns; /* the start of this spell */
    uint64_t woken_ns; /* off the CPU: since when it has wanted one, or 0 */

    /* Running and waiting each have their ticks, so that a thread's add up to the time that passed. */
    uint64_t until_running_tick_ns;
    uint64_t owed_running_ticks; /* go to its next timer sample */
    uint64_t youth_ns; /* running time left in which each sample is one tick: what is owed is lost at exit */
    int64_t until_waiting_tick_ns;
    int64_t waiting_jitter_ns; /* how far that tick has been put off, so as not to keep step with a loop */

    /* What decides whether a walk can be spared. */
    uint64_t site;        /* one bit, chosen by where in native code it left the CPU */
    uint64_t quick_sites; /* the bits of those from which it last came back at once */
    uint64_t wary_until_ns;
    uint64_t burst_start_ns;
    uint64_t burst_length;
};

struct waited_ticks {
    uint64_t blocked;
    uint64_t runnable;
};

struct wait_record {
    struct record_header header;
    uint32_t tid;
    uint32_t place;
    uint64_t since_ns;
    uint64_t end_ns;
    struct waited_ticks ticks;
};

static inline uint64_t ticks_within(uint64_t duration_ns, uint64_t until_tick_ns, uint64_t period_ns)
{
    return duration_ns < until_tick_ns ? 0 : 1 + (duration_ns - until_tick_ns) / period_ns;
}

/* The ticks of the present spell off the CPU, so far. Neither number ever falls as time goes on. */
static inline struct waited_ticks waited_ticks_at(const struct thread_clock *clock, uint64_t now_ns,
                                                  uint64_t period_ns)
{
    if (now_ns < clock->since_ns)
        return (struct waited_ticks){0, 0};
    uint64_t woken_ns =
        clock->woken_ns >= clock->since_ns && clock->woken_ns < now_ns ? clock->woken_ns : now_ns;
    uint64_t blocked =
        ticks_within(woken_ns - clock->since_ns, (uint64_t)clock->until_waiting_tick_ns, period_ns);
    uint64_t all = ticks_within(now_ns - clock->since_ns, (uint64_t)clock->until_waiting_tick_ns, period_ns);
    return (struct waited_ticks){blocked, all - blocked};
}

/* A thread's clock when first seen. The loader assumes the same of threads that the kernel has yet to see. */
static inline void start_thread_clock(struct thread_clock *clock, uint64_t since_ns, uint64_t period_ns)
{
    clock->place = PLACE_NEVER_RAN;
    clock->since_ns = since_ns;
    clock->until_running_tick_ns = period_ns / 2;
    clock->until_waiting_tick_ns = clock->waiting_jitter_ns = (int64_t)(period_ns / 2);
}
