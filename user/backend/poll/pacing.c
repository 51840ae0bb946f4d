#include "backend/poll/pacing.h"

#include "os/clock.h"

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

struct chore chore_begin(void)
{
    return (struct chore){clock_monotonic_ns(), clock_own_cpu_ns()};
}

uint64_t chore_next_ns(struct chore chore, uint64_t interval_ns, uint32_t share)
{
    /* The elapsed time includes preemption, and on some systems the CPU clock is too coarse to have moved. */
    uint64_t elapsed_ns = clock_monotonic_ns() - chore.start_ns;
    uint64_t cpu_ns = clock_own_cpu_ns() - chore.start_cpu_ns;
    uint64_t cost_ns = cpu_ns ? MIN(cpu_ns, elapsed_ns) : elapsed_ns;
    return chore.start_ns + MAX(interval_ns, MIN(cost_ns * share, LONGEST_CHORE_DELAY_NS));
}
