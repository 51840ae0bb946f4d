/* The userspace backend's rounds: when they come, which threads they look at, and what each is charged. */
#include <stdlib.h>

#include "simulation.h"
#include "unit.h"

#include "backend/poll/activity.h"
#include "backend/poll/listing.h"

struct bench {
    struct simulation *simulation;
    struct vector threads;
    struct cpu_ledger *ledger;
    struct activity activity;
    struct round round;
};

static struct bench bench_make(size_t thread_count, bool reports_waiting)
{
    struct bench bench = {.simulation = simulate(),
                          .threads = VECTOR_OF(struct python_thread),
                          .ledger = calloc(1, sizeof(struct cpu_ledger)),
                          .round = {.now_ns = NS_PER_SECOND, .ticks = 1, .stride = 1}};
    bench.activity = activity_make(&bench.simulation->base, NS_PER_MS, reports_waiting, bench.ledger);
    for (size_t tid = 1; tid <= thread_count; tid++)
        ((struct python_thread *)vector_push(&bench.threads))->identity.tid = tid;
    return bench;
}

static void bench_free(struct bench *bench)
{
    activity_free(&bench->activity);
    vector_free(&bench->threads);
    free(bench->ledger);
    free(bench->simulation);
}

static void keep_sighting(void *sightings, struct sighting sighting)
{
    assert_int_equal(sighting.missed_cpu_ticks, 0);
    *(struct sighting *)vector_push(sightings) = sighting;
}

/* One round. Gives its sightings' number, and adds up their CPU ticks. */
static size_t survey(struct bench *bench, uint64_t *cpu_ticks)
{
    struct vector sightings = VECTOR_OF(struct sighting);
    bench->round.now_ns += bench->round.ticks * NS_PER_MS;
    bench->round.tick += bench->round.ticks;
    bench->activity.next_audit_ns = 0;
    cpu_ledger_read(bench->ledger, &bench->simulation->base);
    activity_survey(&bench->activity, &bench->threads, &bench->round,
                    (struct sighting_sink){keep_sighting, &sightings});
    size_t count = sightings.count;
    for (size_t i = 0; i < count; i++)
        *cpu_ticks += ((struct sighting *)vector_at(&sightings, i))->cpu_ticks;
    vector_free(&sightings);
    return count;
}

TEST(waiting_for_a_cpu_is_not_cpu_time)
{
    for (int share = 1; share <= 4; share++) {
        struct bench bench = bench_make(1, false);
        bench.simulation->is_running[1] = true;
        uint64_t ticks = 0;
        for (int ms = 1; ms <= 1200; ms++) {
            if (ms % (4 * share) == 0)
                bench.simulation->usages[1].cpu_ns += 4 * NS_PER_MS;
            survey(&bench, &ticks);
        }
        assert_in_range(ticks, 1200 / share, 1200 / share + 5);
        bench_free(&bench);
    }
}

TEST(a_thread_that_was_only_woken_has_used_nothing)
{
    struct bench bench = bench_make(1, true);
    uint64_t ticks = 0;
    survey(&bench, &ticks);
    bench.simulation->is_running[1] = true;
    assert_int_equal(survey(&bench, &ticks) + survey(&bench, &ticks), 2);
    assert_int_equal(ticks, 0);
    bench.simulation->usages[1].runs++;
    survey(&bench, &ticks);
    assert_int_equal(ticks, 1);
    bench_free(&bench);
}

TEST(dormant_threads_cost_nothing_until_one_runs)
{
    struct bench bench = bench_make(THREADS, true);
    uint64_t ticks = 0;
    assert_int_equal(survey(&bench, &ticks), THREADS);
    for (int ms = 0; ms < 100; ms++)
        assert_int_equal(survey(&bench, &ticks), 0);
    assert_int_equal(bench.simulation->looks, THREADS);

    bench.simulation->is_running[150] = true;
    bench.simulation->usages[150] = (struct thread_usage){.cpu_ns = NS_PER_MS, .runs = 2};
    assert_int_equal(survey(&bench, &ticks), 1);
    assert_int_equal(ticks, 1);
    bench_free(&bench);
}

TEST(a_busy_c_thread_costs_one_look_however_many_python_threads_sleep)
{
    struct bench bench = bench_make(THREADS - 1, true);
    uint64_t ticks = 0;
    for (int ms = 0; ms < 110; ms++) {
        if (ms == 10)
            bench.simulation->looks = 0;
        bench.simulation->usages[THREADS].cpu_ns += NS_PER_MS;
        survey(&bench, &ticks);
    }
    assert_int_equal(bench.simulation->looks, 100);

    bench.simulation->usages[150] = (struct thread_usage){.cpu_ns = NS_PER_US, .runs = 2};
    assert_int_equal(survey(&bench, &ticks), 1);
    bench_free(&bench);
}

/* All of them are always ready to run, and share one CPU. */
TEST(long_rounds_give_out_no_more_cpu_time_than_the_process_used)
{
    struct bench bench = bench_make(THREADS, true);
    uint64_t ticks = 0;
    survey(&bench, &ticks);
    bench.round.ticks = bench.round.stride = 2 * THREADS;
    for (int round = 0; round < 20; round++) {
        for (size_t tid = 1; tid <= THREADS; tid++) {
            bench.simulation->is_running[tid] = true;
            bench.simulation->usages[tid].cpu_ns += 2 * NS_PER_MS;
        }
        survey(&bench, &ticks);
    }
    /* Each thread may be ahead by a tick and by its clock's lag. */
    assert_in_range(ticks, 20 * 2 * THREADS, (20 * 2 + 5 + 2) * THREADS);
    bench_free(&bench);
}

TEST(a_round_that_has_listed_the_threads_can_afford_to_do_so_again)
{
    struct simulation *simulation = simulate();
    struct python_runtime runtime = {.build = {.version = 0x030a00f0}, .layout = layout_of(0x030a00f0)};
    struct sampling sampling = {.reader = stack_reader_create((struct code_sink){0}, false)};
    struct thread_table table = thread_table_make();
    struct listing listing = {0};
    stack_reader_select(sampling.reader, &simulation->base, &runtime, (struct record_header){0}, 1);
    /* The rounds' time stands still, so no listing is ever paid off. */
    for (uint64_t call = 0; call < 3; call++) {
        struct round round = {.tick = 1 + call / 2, .ticks = 1};
        listing.is_wanted = true;
        assert_int_equal(listing_update(&listing, &sampling, &simulation->base, &table, &round,
                                        (struct thread_farewell){0}),
                         call < 2);
    }
    thread_table_free(&table);
    stack_reader_destroy(sampling.reader);
    free(simulation);
}

TEST(work_keeps_within_its_budget_and_cheap_work_never_rests)
{
    for (uint64_t cost_ns = 100 * NS_PER_US; cost_ns <= 100 * NS_PER_MS; cost_ns *= 10) {
        struct budget budget = {.share = 0.05};
        uint64_t now_ns = 0, rested_ns = 0;
        for (int i = 0; i < 1000; i++) {
            now_ns += cost_ns;
            budget_charge(&budget, NS_PER_SECOND + now_ns, cost_ns);
            uint64_t rest_ns = budget_rest_ns(&budget, NS_PER_SECOND + now_ns);
            rested_ns += rest_ns;
            now_ns += MAX(rest_ns, 10 * NS_PER_MS);
        }
        if (cost_ns < NS_PER_MS)
            assert_int_equal(rested_ns, 0);
        else
            assert_in_range(1000 * cost_ns * 1000 / now_ns, 49, 52);
    }
}

TEST(rounds_keep_the_rate_and_spread_over_each_tick)
{
    struct tick_clock clock = tick_clock_make(100, 1);
    uint64_t ticks = 0;
    size_t by_quarter[4] = {0};
    while (ticks < 4000) {
        assert_int_equal((clock.next_round_ns - 1) / clock.period_ns, ticks);
        by_quarter[(clock.next_round_ns - 1) % clock.period_ns * 4 / clock.period_ns]++;
        ticks += tick_clock_advance(&clock, clock.next_round_ns);
    }
    for (size_t i = 0; i < COUNT_OF(by_quarter); i++)
        assert_in_range(by_quarter[i], 900, 1100);
    assert_int_equal(tick_clock_advance(&clock, 1 + 4007 * clock.period_ns), 7);
}

RUN_TESTS(cmocka_unit_test(waiting_for_a_cpu_is_not_cpu_time),
          cmocka_unit_test(a_thread_that_was_only_woken_has_used_nothing),
          cmocka_unit_test(dormant_threads_cost_nothing_until_one_runs),
          cmocka_unit_test(a_busy_c_thread_costs_one_look_however_many_python_threads_sleep),
          cmocka_unit_test(long_rounds_give_out_no_more_cpu_time_than_the_process_used),
          cmocka_unit_test(a_round_that_has_listed_the_threads_can_afford_to_do_so_again),
          cmocka_unit_test(work_keeps_within_its_budget_and_cheap_work_never_rests),
          cmocka_unit_test(rounds_keep_the_rate_and_spread_over_each_tick))
