#include "backend/poll/gil_wait.h"

#include "python/stack.h"

/* Asking for the GIL takes about 15 microseconds, which is one part in 300 of a waiter's time. Far more than
 * either is work: a starved worker gives itself away by the first, and one with brief jobs by the second. */
#define LONGEST_ASKING_NS (200 * NS_PER_US)
#define ASKING_PARTS 20

static struct thread_history *history_at(const struct vector *threads, size_t index)
{
    return &((struct python_thread *)vector_at(threads, index))->history;
}

static const struct sample_record *sample_with(const struct thread_history *history, enum sample_flag flag)
{
    const struct sample_record *sample = (const void *)history->kept_sample.data;
    return history->kept_sample.size > 0 && sample->flags & flag ? sample : NULL;
}

/* Threads are read one after another, so two may seem to hold one GIL. Only the first is charged. */
static const struct sample_record *find_holder(const struct vector *threads, uint64_t gil)
{
    for (size_t i = 0; i < threads->count; i++) {
        const struct sample_record *holder = sample_with(history_at(threads, i), SAMPLE_HOLDS_GIL);
        if (holder && holder->gil == gil)
            return holder;
    }
    return NULL;
}

static bool is_unclear(const struct thread_history *history)
{
    return history->kept_sample.size > 0 && !history->is_blocked && !sample_with(history, SAMPLE_HOLDS_GIL);
}

/* Whether a waiter has done nothing but ask for the GIL since it was last found waiting. */
static bool has_only_waited(const struct thread_history *history, uint64_t period_ns)
{
    const struct gil_wait_history *wait = &history->gil_wait;
    uint64_t used_ns = history->usage.cpu_ns - wait->usage.cpu_ns;
    uint64_t runs = history->usage.runs - wait->usage.runs + 1; /* It may have been running already. */
    return wait->is_open && used_ns < runs * LONGEST_ASKING_NS &&
           used_ns < (wait->ticks + wait->missed_ticks) * period_ns / ASKING_PARTS;
}

void gil_wait_charge(struct sampling *sampling, const struct round *round, uint64_t missed_ticks,
                     const struct vector *threads, struct buffer *joined)
{
    uint64_t gil = 0;
    const struct sample_record *holder = NULL;
    for (size_t i = 0; i < threads->count; i++) {
        struct thread_history *history = history_at(threads, i);
        const struct sample_record *waiter = sample_with(history, SAMPLE_WAITS_FOR_GIL);
        struct gil_wait_history *wait = &history->gil_wait;
        wait->ticks += round->ticks;
        wait->missed_ticks += missed_ticks;
        if (!waiter) {
            wait->is_open &= is_unclear(history);
            continue;
        }
        if (waiter->gil != gil) {
            gil = waiter->gil;
            holder = find_holder(threads, gil);
        }
        /* The GIL may have been changing hands. The wait is real all the same, and its holder is unknown. */
        struct sample_record *sample = stack_join_gil_wait(joined, waiter, holder);
        sample->time_ns = round->now_ns;
        bool is_one_wait = has_only_waited(history, sampling->clock.period_ns);
        sampling_deliver(sampling, sample, joined->size, is_one_wait ? wait->ticks : round->ticks, 0);
        sampling_lose(sampling, LOST_GIL_WAIT, LOSS_LATE, is_one_wait ? wait->missed_ticks : missed_ticks);
        *wait = (struct gil_wait_history){.is_open = true, .usage = history->usage};
    }
}
