/* How the kernel keeps each thread's time while waits are captured. The loader reads these clocks too, to
 * count the waits that are not over yet. See "Off the CPU" in docs/architecture.md. */
#pragma once

#include "bpf/record.h"
#include "bpf/ticks.h"

#define MAX_THREADS 32768
/* The loader reads the stack of a wait that is older than this. A younger one would likely be over first. */
#define LONG_WAIT_NS 10000000ULL
/* Picked waits may stray from a thread's own ticks by this many average picks, and by one part in so many of
 * its recent ticks, which are at most about so many. */
#define SLACK_PICKS 4
#define SLACK_PARTS 32
#define RECENT_TICKS 4096

/* A thread is on a CPU, or else in a wait of one of the other kinds. */
enum thread_place {
    PLACE_ON_CPU,
    PLACE_WALKED,    /* its stack was sent */
    PLACE_UNWALKED,  /* the wait counts, but its stack was not sent */
    PLACE_IGNORED,   /* the walk showed that the wait does not count */
    PLACE_NEVER_RAN, /* it has not run since it began, or since the process was attached */
};

/* Of one thread's waits that were picked or passed over. */
struct thinned_waits {
    int32_t owed_ticks; /* their own, less those that the picked ones were counted for */
    uint32_t recent_ticks;
    uint32_t recent_picks;
};

/* Keyed by the kernel's own id for the thread. */
struct thread_clock {
    struct record_header process;
    uint32_t tid;      /* in pyebpf's PID namespace */
    uint32_t place;    /* an enum thread_place */
    uint64_t since_ns; /* when it came to that place */

    /* About the present wait. */
    uint64_t woken_ns; /* since when the thread has wanted a CPU, or 0 */
    uint32_t
        weight; /* how many waits it stands for: 1 unless they are thinned out, and 0 if it was left out */
    uint8_t expects_quick;     /* so it was only walked because a tick was near */
    uint8_t involves_gil;      /* the stack that was sent holds the GIL or waits for it */
    uint8_t lost_gil_wait;     /* it waits for the GIL, and there was no room to say so */
    uint8_t is_outside_python; /* at its last walk */

    /* Running and waiting each have their ticks, so that a thread's add up to the time that passed. */
    int64_t unsampled_running_ns; /* its CPU time, less what its timer samples stand for */
    uint64_t waited_ns;           /* its waiting time before the present wait, from a random start */
    uint64_t next_tick_ns;        /* the waiting time at which its next tick falls */

    struct thinned_waits thinned;

    /* What decides whether a walk can be skipped. */
    uint64_t left_ns;     /* when it last left the CPU */
    uint64_t cycle_ns;    /* a moving average of the time from one departure to the next */
    uint64_t site;        /* one bit, chosen by where in native code it left the CPU */
    uint64_t quick_sites; /* the bits of those from which it last came back at once */
    uint64_t no_guessing_until_ns;
};

static inline uint64_t duration_at(const struct thread_clock *clock, uint64_t now_ns)
{
    return now_ns > clock->since_ns ? now_ns - clock->since_ns : 0;
}

static inline uint64_t blocked_duration_at(const struct thread_clock *clock, uint64_t now_ns)
{
    bool is_woken = clock->woken_ns >= clock->since_ns && clock->woken_ns < now_ns;
    return duration_at(clock, is_woken ? clock->woken_ns : now_ns);
}

/* The ticks of the present wait so far. Neither number falls as time goes on. */
static inline struct waited_ticks own_ticks_at(const struct thread_clock *clock, uint64_t now_ns,
                                               uint64_t period_ns)
{
    uint64_t end_ns = clock->waited_ns + duration_at(clock, now_ns);
    if (end_ns < clock->next_tick_ns)
        return (struct waited_ticks){0, 0};
    uint64_t at_wake_up = ticks_up_to(clock->waited_ns + blocked_duration_at(clock, now_ns), period_ns);
    return (struct waited_ticks){at_wake_up - ticks_up_to(clock->waited_ns, period_ns),
                                 ticks_up_to(end_ns, period_ns) - at_wake_up};
}

static inline void add_waiting_time(struct thread_clock *clock, uint64_t duration_ns, uint64_t period_ns)
{
    clock->waited_ns += duration_ns;
    if (clock->waited_ns >= clock->next_tick_ns)
        clock->next_tick_ns = tick_time(ticks_up_to(clock->waited_ns, period_ns), period_ns);
}

/* The ticks of all the waits that this one stands for. Scaling its duration is less noisy than scaling its
 * own ticks, which are mostly 0 or 1, but would be unfair to a wait that was picked for being near a tick. */
static inline struct waited_ticks weighted_ticks(const struct thread_clock *clock, struct waited_ticks own,
                                                 uint64_t now_ns, uint64_t period_ns, uint32_t random)
{
    if (clock->weight <= 1 || clock->expects_quick)
        return (struct waited_ticks){own.blocked * clock->weight, own.runnable * clock->weight};
    uint64_t rounding_ns = random % period_ns;
    uint64_t blocked = (blocked_duration_at(clock, now_ns) * clock->weight + rounding_ns) / period_ns;
    uint64_t all = (duration_at(clock, now_ns) * clock->weight + rounding_ns) / period_ns;
    return (struct waited_ticks){blocked, all - blocked};
}

/* Takes the ticks of each wait that was picked or passed over. */
static inline void owe_ticks(struct thinned_waits *waits, struct waited_ticks own)
{
    waits->owed_ticks += own.blocked + own.runnable;
    waits->recent_ticks += own.blocked + own.runnable;
    if (waits->recent_ticks > RECENT_TICKS) {
        waits->recent_ticks /= 2;
        waits->recent_picks /= 2;
    }
}

/* A wait that is picked lasts longer than its like, by its own walk and by what the scheduler makes of that,
 * so multiplying it gives too much. The thread's own ticks are exact, and each pick is scaled to keep up with
 * them. Picks still share the time by their durations, which they would not if each simply took what is owed.
 */
static inline void settle_ticks(struct thinned_waits *waits, struct waited_ticks *weighted, uint32_t random)
{
    uint64_t pick = weighted->blocked + weighted->runnable, picks = ++waits->recent_picks ?: 1;
    if (!pick)
        return;
    uint64_t slack = SLACK_PICKS * (1 + waits->recent_ticks / picks) + waits->recent_ticks / SLACK_PARTS;
    int64_t most = (int64_t)slack + waits->owed_ticks;
    uint64_t settled = most <= 0       ? 0
                       : pick >= slack ? (uint64_t)most
                                       : (pick * (uint64_t)most + random % slack) / slack;
    weighted->blocked = (weighted->blocked * settled + random / 65536 % pick) / pick;
    weighted->runnable = settled - weighted->blocked;
    waits->owed_ticks -= settled;
}

/* A thread's clock when first seen, which has only its ids so far. The loader assumes the same of threads
 * that the kernel has yet to see. */
static inline void start_thread_clock(struct thread_clock *clock, uint64_t since_ns, uint64_t period_ns)
{
    clock->place = PLACE_NEVER_RAN;
    clock->since_ns = clock->left_ns = since_ns;
    add_waiting_time(clock, (mix(clock->tid, since_ns) >> 32) * period_ns, period_ns);
}
