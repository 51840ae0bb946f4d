/* What the userspace backend counts as waiting for the GIL, from what each round finds. */
#include "unit.h"

#include "backend/poll/gil_wait.h"

#define PERIOD_NS (10 * NS_PER_MS)

static void add_weight(void *total, const struct record_header *record, size_t size)
{
    (void)size;
    *(uint64_t *)total += ((const struct sample_record *)record)->weight;
}

static void find_thread(struct thread_history *history, char finding)
{
    struct sample_record sample = {.gil = 0x1000};
    sample.flags = finding == 'w' ? SAMPLE_WAITS_FOR_GIL : finding == 'h' ? SAMPLE_HOLDS_GIL : 0;
    buffer_clear(&history->kept_sample);
    if (finding != '?')
        buffer_add(&history->kept_sample, &sample, sizeof(sample));
    history->is_blocked = finding == 'w' || finding == 'b';
    if (finding == 'r')
        return;
    uint64_t runs = finding == 'j' ? 50 : 1;
    history->usage.runs += runs;
    history->usage.cpu_ns += runs * (finding == 'c' ? 3 * NS_PER_MS : 30 * NS_PER_US);
}

/* One letter is one round. It finds the thread (w)aiting for the GIL, (h)olding it, (b)locked on something
 * else, (r)eady for a CPU, (c)omputing or at brief (j)obs without the GIL, or (?) unreadable. Each round also
 * has `missed_ticks`. Gives what is shown plus what is lost. */
static uint64_t ticks_with_missed(const char *findings, uint64_t missed_ticks)
{
    uint64_t total = 0;
    struct sampling sampling = {.sink = {add_weight, &total}, .clock.period_ns = PERIOD_NS};
    struct vector threads = VECTOR_OF(struct python_thread);
    struct python_thread *thread = vector_push(&threads);
    struct buffer joined = {0};
    for (; *findings; findings++) {
        find_thread(&thread->history, *findings);
        gil_wait_charge(&sampling, &(struct round){.ticks = 1}, missed_ticks, &threads, &joined);
    }
    buffer_free(&joined);
    buffer_free(&thread->history.kept_sample);
    vector_free(&threads);
    return total + sampling.losses[LOST_GIL_WAIT][LOSS_LATE];
}

static uint64_t ticks_of(const char *findings)
{
    return ticks_with_missed(findings, 0);
}

TEST(a_waiter_that_has_no_cpu_on_which_to_ask_again_still_waits)
{
    assert_int_equal(ticks_of("www"), 3);
    assert_int_equal(ticks_of("wrwrrrww"), 8);
    assert_int_equal(ticks_of("rrwrw"), 3);
    assert_int_equal(ticks_with_missed("wrrw", 9), 40);
}

TEST(what_lies_between_two_waits_is_no_wait)
{
    assert_int_equal(ticks_of("wcw"), 2);
    assert_int_equal(ticks_of("wrcrw"), 2);
    assert_int_equal(ticks_of("wcrrrrrrrrrrrrrrrrrrrrrrrrrw"), 2);
    assert_int_equal(ticks_of("wjjjw"), 2);
    assert_int_equal(ticks_with_missed("wcrw", 9), 20);
    assert_int_equal(ticks_of("wrbrw"), 2);
    assert_int_equal(ticks_of("wrhrw"), 2);
    assert_int_equal(ticks_of("w?w"), 2);
}

RUN_TESTS(cmocka_unit_test(a_waiter_that_has_no_cpu_on_which_to_ask_again_still_waits),
          cmocka_unit_test(what_lies_between_two_waits_is_no_wait))
