#include "session/waits.h"

#include "base/vector.h"
#include "bpf/ticks.h"
#include "python/stack.h"

/* A wait that began this shortly before the backend looked may not have been visible to it yet. */
#define REPORTING_DELAY_NS (20 * NS_PER_MS)

struct open_wait {
    struct buffer sample; /* its time is the wait's start */
    struct waited_ticks emitted;
    uint64_t reported_ns; /* when it was last known to go on */
};

struct waits waits_make(void)
{
    return (struct waits){.by_tid = MAP_OF(uint32_t, struct open_wait)};
}

void waits_free(struct waits *waits)
{
    for (struct map_entry at = {0}; map_next(&waits->by_tid, &at);)
        buffer_free(&((struct open_wait *)at.value)->sample);
    map_free(&waits->by_tid);
}

static struct sample_record *sample_of(const struct open_wait *wait)
{
    return (void *)wait->sample.data;
}

/* Forgets the thread's wait, unless that began after `time_ns`. */
static void forget_wait(struct waits *waits, uint32_t tid, uint64_t time_ns)
{
    struct open_wait *wait = map_find(&waits->by_tid, &tid);
    if (!wait || sample_of(wait)->time_ns > time_ns)
        return;
    buffer_free(&wait->sample);
    map_remove(&waits->by_tid, &tid);
}

/* A sample names its GIL only while GIL waits are captured. */
static bool holds_gil(const struct sample_record *sample)
{
    return sample->flags & SAMPLE_HOLDS_GIL && sample->gil;
}

static void charge_waiters(const struct waits *waits, struct waits_context *context,
                           const struct sample_record *holder, uint64_t time_ns, uint64_t ticks)
{
    for (struct map_entry at = {0}; map_next(&waits->by_tid, &at);) {
        const struct sample_record *waiter = sample_of(at.value);
        if (!(waiter->flags & SAMPLE_WAITS_FOR_GIL) || waiter->gil != holder->gil ||
            waiter->tid == holder->tid)
            continue;
        struct sample_record *joined = stack_join_gil_wait(&context->joined, waiter, holder);
        joined->time_ns = time_ns;
        joined->weight = ticks * waiter->weight;
        context->emit(context->context, joined, context->joined.size);
    }
}

/* A holder that is off the CPU gets its ticks from the passing of time. This comes before any change to the
 * waits. */
static void advance_gil_clock(struct waits *waits, struct waits_context *context, uint64_t time_ns)
{
    if (!waits->has_met_gil || time_ns <= waits->gil_counted_ns)
        return;
    uint64_t ticks =
        ticks_up_to(time_ns, context->period_ns) - ticks_up_to(waits->gil_counted_ns, context->period_ns);
    waits->gil_counted_ns = time_ns;
    for (struct map_entry at = {0}; ticks && map_next(&waits->by_tid, &at);) {
        const struct sample_record *holder = sample_of(at.value);
        if (holds_gil(holder))
            charge_waiters(waits, context, holder, time_ns, ticks * holder->weight);
    }
}

void waits_begin(struct waits *waits, struct waits_context *context, const struct sample_record *sample,
                 size_t size)
{
    waits->has_met_gil |= sample->gil != 0;
    advance_gil_clock(waits, context, sample->time_ns);
    bool is_new;
    struct open_wait *wait = map_insert(&waits->by_tid, &sample->tid, &is_new);
    if (!is_new && sample_of(wait)->time_ns > sample->time_ns)
        return;
    if (is_new || sample_of(wait)->time_ns < sample->time_ns)
        *wait =
            (struct open_wait){.sample = wait->sample, .reported_ns = sample->time_ns + REPORTING_DELAY_NS};
    buffer_clear(&wait->sample);
    buffer_add(&wait->sample, sample, size);
}

static void emit_ticks(struct waits_context *context, struct bytes stack, enum sample_flag state,
                       uint64_t ticks, uint64_t time_ns)
{
    if (ticks == 0)
        return;
    struct sample_record *sample = (void *)stack.data, kept = *sample;
    sample->flags |= state;
    sample->weight = ticks;
    sample->time_ns = time_ns;
    context->emit(context->context, sample, stack.size);
    *sample = kept;
}

/* A thread is blocked first, and runnable from its wake-up. */
static void emit_wait(struct waits_context *context, struct bytes stack, struct waited_ticks ticks,
                      const struct wait_record *report)
{
    uint64_t runnable_ns = MIN(ticks.runnable * context->period_ns, report->time_ns - report->since_ns);
    emit_ticks(context, stack, SAMPLE_BLOCKED, ticks.blocked, report->time_ns - runnable_ns);
    emit_ticks(context, stack, SAMPLE_RUNNABLE, ticks.runnable, report->time_ns);
}

static void emit_new_ticks(struct waits_context *context, struct open_wait *wait,
                           const struct wait_record *report)
{
    struct waited_ticks before = wait->emitted;
    wait->emitted = (struct waited_ticks){MAX(before.blocked, report->own.blocked),
                                          MAX(before.runnable, report->own.runnable)};
    struct waited_ticks ticks = {wait->emitted.blocked - before.blocked,
                                 wait->emitted.runnable - before.runnable};
    sample_of(wait)->flags |= SAMPLE_IS_TIMED_WAIT;
    emit_wait(context, buffer_bytes(&wait->sample), ticks, report);
}

static void emit_without_stack(struct waits_context *context, const struct wait_record *report)
{
    struct {
        struct sample_record sample;
        struct frame_record frame;
    } unknown = {{.header = report->header, .tid = report->tid, .frame_count = 1}, UNKNOWN_STACK};
    emit_wait(context, bytes_of(&unknown, sizeof(unknown)), report->weighted, report);
}

/* The end of a wait with no ticks goes unreported, and that of any other can be lost. */
static void forget_unreported(struct waits *waits, uint64_t time_ns)
{
    struct vector tids = VECTOR_OF(uint32_t);
    for (struct map_entry at = {0}; map_next(&waits->by_tid, &at);)
        if (((const struct open_wait *)at.value)->reported_ns < time_ns)
            *(uint32_t *)vector_push(&tids) = *(const uint32_t *)at.key;
    for (size_t i = 0; i < tids.count; i++)
        forget_wait(waits, *(const uint32_t *)vector_at(&tids, i), time_ns);
    vector_free(&tids);
}

void waits_report(struct waits *waits, struct waits_context *context, const struct wait_record *report)
{
    if (report->stage == WAITS_ALL_REPORTED)
        forget_unreported(waits, report->time_ns);
    if (report->stage != WAIT_GOES_ON)
        advance_gil_clock(waits, context, report->time_ns);
    struct open_wait *wait = map_find(&waits->by_tid, &report->tid);
    if (wait && sample_of(wait)->time_ns != report->since_ns)
        wait = NULL;

    /* A wait that stands for others gets nothing before its end, since its weight may yet be replaced by 1.
     */
    if (wait && sample_of(wait)->weight == 1)
        emit_new_ticks(context, wait, report);
    else if (wait && report->stage == WAIT_ENDED)
        emit_wait(context, buffer_bytes(&wait->sample), report->weighted, report);
    else if (report->stage == WAIT_ENDED)
        emit_without_stack(context, report);

    if (report->stage == WAIT_ENDED)
        forget_wait(waits, report->tid, report->since_ns);
    else if (wait)
        wait->reported_ns = MAX(wait->reported_ns, report->time_ns);
}

void waits_see_running(struct waits *waits, struct waits_context *context, const struct sample_record *sample)
{
    if (!holds_gil(sample))
        return;
    advance_gil_clock(waits, context, sample->time_ns);
    charge_waiters(waits, context, sample, sample->time_ns, sample->weight);
}
