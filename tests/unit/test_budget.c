/* The arithmetic that the kernel programs and the loader share: budgets, and the ticks of waits. */
#include "bpf/budget.h"

#include "base/util.h"
#include "bpf/thread_clock.h"

#include "unit.h"

#define PRICE 20 /* a bound of 5% */
#define SECONDS 20

/* Offers `rate` events a second that each cost `cost_ns`. Gives the work done, and the sum of the weights. */
static uint64_t spend(uint64_t rate, uint64_t cost_ns, uint64_t *weight)
{
    uint64_t seed = rate, paid_at_ns = 0, spent_ns = 0;
    *weight = 0;
    for (uint64_t now_ns = 0; now_ns < SECONDS * NS_PER_SECOND; now_ns += NS_PER_SECOND / rate) {
        uint64_t thinning = budget_thinning(paid_at_ns, now_ns);
        if (random_below(&seed, (uint32_t)thinning) != 0)
            continue;
        budget_charge(&paid_at_ns, now_ns, cost_ns * PRICE);
        spent_ns += cost_ns;
        *weight += thinning;
    }
    return spent_ns;
}

TEST(work_within_the_bound_is_never_thinned)
{
    uint64_t weight;
    assert_int_equal(spend(1000, 49 * NS_PER_US, &weight), SECONDS * 49 * NS_PER_MS);
    assert_int_equal(weight, SECONDS * 1000);
}

TEST(work_past_the_bound_settles_at_it_and_keeps_its_total)
{
    for (uint64_t rate = 10000; rate <= 250000; rate *= 5) {
        uint64_t weight, bound_ns = SECONDS * NS_PER_SECOND / PRICE;
        assert_in_range(spend(rate, 20 * NS_PER_US, &weight), bound_ns, bound_ns + LARGEST_DEBT_NS / PRICE);
        assert_in_range(weight, SECONDS * rate * 98 / 100, SECONDS * rate * 102 / 100);
    }
}

TEST(one_great_cost_is_soon_forgiven)
{
    uint64_t paid_at_ns = 0;
    budget_charge(&paid_at_ns, 0, 1000 * NS_PER_SECOND);
    assert_int_equal(budget_thinning(paid_at_ns, 0), 1 << MOST_HALVINGS);
    assert_int_equal(budget_thinning(paid_at_ns, 2 * NS_PER_SECOND), 1);
}

#define PERIOD_NS (10 * NS_PER_MS)

/* Checks on the way that a report from the middle of the wait never has to be taken back. */
static uint64_t ticks_of_wait(struct thread_clock *clock, uint64_t duration_ns)
{
    uint64_t end_ns = clock->since_ns + duration_ns;
    uint64_t ticks = own_ticks_at(clock, end_ns, PERIOD_NS).blocked;
    assert_true(own_ticks_at(clock, end_ns - duration_ns / 8, PERIOD_NS).blocked <= ticks);
    add_waiting_time(clock, duration_ns, PERIOD_NS);
    clock->since_ns = end_ns;
    return ticks;
}

/* Threads make waits of two lengths in turn, from one round in their life to very many. */
TEST(a_wait_gets_its_share_of_ticks_whatever_came_before_it)
{
    const uint64_t pairs_us[][2] = {{12300, 3000}, {7000, 3000}, {2000, 8200}, {25000, 1000}};
    const uint64_t all_rounds = 400000;
    for (size_t pair = 0; pair < COUNT_OF(pairs_us); pair++) {
        for (uint64_t rounds = 1; rounds <= all_rounds; rounds *= 200) {
            uint64_t shown[2] = {0};
            for (uint32_t tid = 0; tid < all_rounds / rounds; tid++) {
                struct thread_clock clock = {.tid = tid};
                start_thread_clock(&clock, NS_PER_SECOND, PERIOD_NS);
                uint64_t total = 0;
                for (uint64_t i = 0; i < 2 * rounds; i++) {
                    uint64_t ticks = ticks_of_wait(&clock, pairs_us[pair][i % 2] * NS_PER_US);
                    shown[i % 2] += ticks;
                    total += ticks;
                }
                uint64_t whole_periods = (clock.since_ns - NS_PER_SECOND) / PERIOD_NS;
                assert_in_range(total, whole_periods, whole_periods + 1);
            }
            for (size_t kind = 0; kind < 2; kind++) {
                uint64_t due = all_rounds * pairs_us[pair][kind] * NS_PER_US / PERIOD_NS;
                assert_in_range(shown[kind], due * 985 / 1000, due * 1015 / 1000);
            }
        }
    }
}

TEST(a_thinned_wait_gets_the_ticks_of_those_that_it_stands_for)
{
    const uint32_t period_ns = 1000;
    struct thread_clock clock = {.since_ns = 100, .woken_ns = 130, .weight = 16};
    struct waited_ticks sum = {0, 0};
    for (uint32_t random = 0; random < period_ns; random++) {
        struct waited_ticks ticks =
            weighted_ticks(&clock, (struct waited_ticks){0, 0}, 200, period_ns, random);
        sum = (struct waited_ticks){sum.blocked + ticks.blocked, sum.runnable + ticks.runnable};
    }
    assert_int_equal(sum.blocked, 30 * 16);
    assert_int_equal(sum.runnable, 70 * 16);
}

/* A thread's waits last 3 ms and 1 ms in turn, but twice as long when they are picked. */
TEST(picks_that_are_too_long_keep_the_total_and_the_shares)
{
    const uint64_t period_ns = 10 * NS_PER_MS, rounds = 200000;
    for (uint32_t thinning = 2; thinning <= 128; thinning *= 4) {
        struct thread_clock clock = {.weight = thinning};
        uint64_t seed = thinning, now_ns = 0, shown[2] = {0};
        for (uint64_t i = 0; i < 2 * rounds; i++) {
            bool is_picked = random_below(&seed, thinning) == 0;
            clock.since_ns = now_ns;
            now_ns += (i % 2 ? 1 : 3) * NS_PER_MS * (is_picked ? 2 : 1);
            struct waited_ticks own = {.blocked = now_ns / period_ns - clock.since_ns / period_ns};
            owe_ticks(&clock.thinned, own);
            if (!is_picked)
                continue;
            struct waited_ticks ticks =
                weighted_ticks(&clock, own, now_ns, period_ns, random_below(&seed, UINT32_MAX));
            settle_ticks(&clock.thinned, &ticks, random_below(&seed, UINT32_MAX));
            shown[i % 2] += ticks.blocked;
        }
        uint64_t total = shown[0] + shown[1], truth = now_ns / period_ns;
        assert_in_range(total, truth * 99 / 100, truth * 101 / 100);
        assert_in_range(shown[0], total * 72 / 100, total * 78 / 100);
    }
}

RUN_TESTS(cmocka_unit_test(a_wait_gets_its_share_of_ticks_whatever_came_before_it),
          cmocka_unit_test(picks_that_are_too_long_keep_the_total_and_the_shares),
          cmocka_unit_test(work_within_the_bound_is_never_thinned),
          cmocka_unit_test(work_past_the_bound_settles_at_it_and_keeps_its_total),
          cmocka_unit_test(one_great_cost_is_soon_forgiven),
          cmocka_unit_test(a_thinned_wait_gets_the_ticks_of_those_that_it_stands_for))
