#include "backend/poll/gil_wait.h"

#include "python/stack.h"

/* Asking for the GIL takes about one part in 300 of a waiter's time. More than one in so many is work. */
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

static void note_no_wait(struct thread_history *history, uint64_t ticks)
{
    bool is_unclear =
        history->kept_sample.size > 0 && !history->is_blocked && !sample_with(history, SAMPLE_HOLDS_GIL);
    history->gil_wait.is_open &= is_unclear;
    history->gil_wait.unclear_ticks += ticks;
}

/* Gives the round's ticks, and the unclear ones before them if those prove to be part of the wait. */
static uint64_t note_wait(struct thread_history *history, uint64_t ticks, uint64_t period_ns)
{
    struct gil_wait_history last = history->gil_wait;
    history->gil_wait = (struct gil_wait_history){.is_open = true, .cpu_ns = history->usage.cpu_ns};
    uint64_t all_ticks = last.unclear_ticks + ticks, used_ns = history->usage.cpu_ns - last.cpu_ns;
    return last.is_open && used_ns < all_ticks * period_ns / ASKING_PARTS ? all_ticks : ticks;
}

void gil_wait_charge(struct sampling *sampling, const struct round *round, uint64_t missed_ticks,
                     const struct vector *threads, struct buffer *joined)
{
    uint64_t gil = 0;
    const struct sample_record *holder = NULL;
    for (size_t i = 0; i < threads->count; i++) {
        struct thread_history *history = history_at(threads, i);
        const struct sample_record *waiter = sample_with(history, SAMPLE_WAITS_FOR_GIL);
        if (!waiter) {
            note_no_wait(history, round->ticks);
            continue;
        }
        if (waiter->gil != gil) {
            gil = waiter->gil;
            holder = find_holder(threads, gil);
        }
        /* The GIL may have been changing hands. The wait is real all the same, and its holder is unknown. */
        struct sample_record *sample = stack_join_gil_wait(joined, waiter, holder);
        sample->time_ns = round->now_ns;
        uint64_t ticks = note_wait(history, round->ticks, sampling->clock.period_ns);
        sampling_deliver(sampling, sample, joined->size, ticks, 0);
        sampling_lose(sampling, LOST_GIL_WAIT, LOSS_LATE, missed_ticks);
    }
}
