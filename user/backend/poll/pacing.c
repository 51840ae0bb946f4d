#include "backend/poll/pacing.h"

#include "os/clock.h"

/* A chore that took longer was more likely preempted than slow. */
#define LONGEST_CHORE_DELAY_NS (500 * NS_PER_MS)

static void schedule(struct tick_clock *clock)
{
    clock->random = clock->random * 6364136223846793005U + 1442695040888963407U;
    clock->next_round_ns =
        clock->start_ns + clock->tick * clock->period_ns + (clock->random >> 16) % clock->period_ns;
}

struct tick_clock tick_clock_make(uint32_t rate, uint64_t now_ns)
{
    struct tick_clock clock = {
        .start_ns = now_ns, .period_ns = MAX(NS_PER_SECOND / rate, 1), .random = now_ns};
    schedule(&clock);
    return clock;
}

uint64_t tick_clock_advance(struct tick_clock *clock, uint64_t now_ns)
{
    uint64_t ended = (now_ns - clock->start_ns) / clock->period_ns;
    uint64_t ticks = ended > clock->tick ? ended - clock->tick : 1;
    clock->tick += ticks;
    schedule(clock);
    return ticks;
}

uint64_t chore_next_ns(uint64_t start_ns, uint64_t interval_ns, uint32_t share)
{
    uint64_t delay_ns = MIN((clock_monotonic_ns() - start_ns) * share, LONGEST_CHORE_DELAY_NS);
    return start_ns + MAX(interval_ns, delay_ns);
}
