#include "backend/bpf/open_waits.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "bpf/thread_clock.h"
#include "native/native.h"
#include "os/clock.h"
#include "python/read/reader.h"

#define CLOCKS_PER_BATCH 256

/* A stack that is read from here belongs to a wait only if the thread did not run before the reading was
 * done. So it is held back until a later clock, or the wait's end, proves that. */
struct held_stack {
    uint64_t since_ns;    /* names the wait */
    uint64_t read_ns;     /* 0 until it has been looked for */
    struct buffer sample; /* empty once delivered, or if there is none */
    bool has_no_clock;    /* the thread has not run since the attach, so the kernel does not know it */
};

struct timed_process {
    struct record_header header;
    struct python_runtime runtime;
    struct map held; /* tid to struct held_stack */
    uint64_t next_report_ns;
};

struct copied_clock {
    uint64_t pid; /* the key for vector_count_below */
    struct thread_clock clock;
};

struct open_waits {
    struct sampler_sink sink;
    struct sampler_bpf *programs;
    uint64_t period_ns;
    double share;         /* of a core, for each process; 0 for no bound */
    struct map processes; /* pid to a pointer to struct timed_process */
    struct stack_reader *reader;

    struct vector clocks; /* of struct copied_clock, in order of pid */
    uint64_t copied_ns;
    uint64_t copy_cost_ns;
    bool is_final;
};

static void pass_on_code(void *context, const struct code_record *record, size_t size)
{
    const struct sampler_sink *sink = context;
    sink->deliver(sink->context, &record->header, size);
}

struct open_waits *open_waits_create(const struct sampler_options *options, struct sampler_bpf *programs,
                                     struct sampler_sink sink)
{
    struct open_waits *waits = xcalloc(1, sizeof(*waits));
    *waits = (struct open_waits){
        .sink = sink,
        .programs = programs,
        .period_ns = NS_PER_SECOND / options->rate,
        .share = sampler_overhead_share(options) * OPEN_WAITS_SHARE,
        .processes = MAP_OF(uint32_t, struct timed_process *),
        .reader = stack_reader_create((struct code_sink){pass_on_code, &waits->sink}, false),
        .clocks = VECTOR_OF(struct copied_clock),
    };
    stack_reader_want_native(waits->reader, native_capture, options->native, options->kernel);
    return waits;
}

static struct timed_process *process_at(const struct map_entry *entry)
{
    return *(struct timed_process **)entry->value;
}

static void free_held(struct map *held)
{
    for (struct map_entry at = {0}; map_next(held, &at);)
        buffer_free(&((struct held_stack *)at.value)->sample);
    map_free(held);
}

static void destroy_process(struct timed_process *process)
{
    if (process)
        free_held(&process->held);
    free(process);
}

void open_waits_destroy(struct open_waits *waits)
{
    if (!waits)
        return;
    for (struct map_entry at = {0}; map_next(&waits->processes, &at);)
        destroy_process(process_at(&at));
    map_free(&waits->processes);
    stack_reader_destroy(waits->reader);
    vector_free(&waits->clocks);
    free(waits);
}

static struct timed_process *find_process(const struct open_waits *waits, uint32_t pid, uint64_t incarnation)
{
    struct timed_process **process = map_find(&waits->processes, &pid);
    return process && (*process)->header.incarnation == incarnation ? *process : NULL;
}

void open_waits_forget(struct open_waits *waits, uint32_t pid, uint64_t incarnation)
{
    struct timed_process *process = find_process(waits, pid, incarnation);
    if (process)
        map_remove(&waits->processes, &pid);
    destroy_process(process);
}

static void read_stack(struct open_waits *waits, struct process *live, struct python_thread *thread,
                       struct held_stack *held)
{
    if (waits->programs->rodata->settings.gil_waits)
        stack_reader_want_gil_waits(waits->reader, process_thread_wait_address(live, thread->identity.tid));
    struct stack_reading reading;
    enum walk_result result = stack_reader_read(waits->reader, thread, false, &reading);
    if (result == WALK_DONE) {
        buffer_add(&held->sample, reading.sample, reading.size);
    } else if (result != WALK_NO_FRAMES) {
        buffer_add(&held->sample, &(struct sample_record){.frame_count = 1}, sizeof(struct sample_record));
        buffer_add(&held->sample, &UNKNOWN_STACK, sizeof(struct frame_record));
    }
    held->read_ns = clock_monotonic_ns();
}

/* Reads the stacks that are wanted. With an `attached_ns`, that is every thread's. */
static void read_stacks(struct open_waits *waits, struct timed_process *process, uint64_t attached_ns)
{
    struct error ignored;
    struct process *live = process_open(process->header.pid, &ignored);
    if (!live)
        return;
    struct thread_table table = thread_table_make();
    stack_reader_select(waits->reader, live, &process->runtime, process->header, clock_monotonic_ns());
    stack_reader_find_threads(waits->reader, &table, (struct thread_farewell){0});
    for (size_t i = 0; i < table.threads.count; i++) {
        struct python_thread *thread = vector_at(&table.threads, i);
        uint32_t tid = (uint32_t)thread->identity.tid;
        bool is_new = false;
        struct held_stack *held =
            attached_ns && tid ? map_insert(&process->held, &tid, &is_new) : map_find(&process->held, &tid);
        if (is_new)
            *held = (struct held_stack){.since_ns = attached_ns, .has_no_clock = true};
        if (held && !held->read_ns)
            read_stack(waits, live, thread, held);
    }
    thread_table_free(&table);
    process_close(live);
}

void open_waits_attach(struct open_waits *waits, struct record_header header,
                       const struct python_runtime *runtime, uint64_t attached_ns)
{
    struct timed_process **place = map_insert(&waits->processes, &header.pid, NULL);
    if (!*place || (*place)->header.incarnation != header.incarnation) {
        destroy_process(*place);
        *place = xcalloc(1, sizeof(**place));
        **place = (struct timed_process){.header = header, .held = MAP_OF(uint32_t, struct held_stack)};
    }
    (*place)->runtime = *runtime;
    if (attached_ns)
        read_stacks(waits, *place, attached_ns);
}

/* Sends the stack as the kernel would have, if the record proves that it is that wait's. */
static void release_stack(const struct open_waits *waits, struct held_stack *held,
                          const struct wait_record *record)
{
    if (!held->sample.size || held->since_ns != record->since_ns || held->read_ns > record->time_ns)
        return;
    struct sample_record *sample = (void *)held->sample.data;
    sample->header = (struct record_header){RECORD_SAMPLE, record->header.pid, record->header.incarnation};
    sample->tid = record->tid;
    sample->time_ns = record->since_ns;
    sample->source = SOURCE_SWITCH;
    sample->weight = 1;
    waits->sink.deliver(waits->sink.context, &sample->header, held->sample.size);
    buffer_free(&held->sample);
}

void open_waits_observe(struct open_waits *waits, const struct record_header *record)
{
    if (record->kind == RECORD_EXIT)
        open_waits_forget(waits, record->pid, record->incarnation);
    if (record->kind == RECORD_EXEC)
        open_waits_forget(waits, record->pid, ((const struct process_record *)record)->previous_incarnation);
    if (record->kind != RECORD_WAIT)
        return;
    const struct wait_record *end = (const void *)record;
    struct timed_process *process = find_process(waits, record->pid, record->incarnation);
    struct held_stack *held = process ? map_find(&process->held, &end->tid) : NULL;
    if (!held || held->since_ns > end->since_ns)
        return;
    release_stack(waits, held, end);
    buffer_free(&held->sample);
    map_remove(&process->held, &end->tid);
}

static bool is_due(const struct open_waits *waits, const struct timed_process *process)
{
    return waits->is_final || process->next_report_ns <= waits->copied_ns;
}

static int compare_pids(const void *a, const void *b)
{
    return COMPARE(((const struct copied_clock *)a)->pid, ((const struct copied_clock *)b)->pid);
}

/* False unless the copy is whole. */
static bool copy_clocks(struct open_waits *waits)
{
    struct thread_clock batch[CLOCKS_PER_BATCH];
    uint32_t keys[CLOCKS_PER_BATCH], position;
    int status = 0;
    waits->clocks.count = 0;
    for (bool is_first = true; status == 0; is_first = false) {
        uint32_t count = CLOCKS_PER_BATCH;
        status = bpf_map_lookup_batch(bpf_map__fd(waits->programs->maps.clocks), is_first ? NULL : &position,
                                      &position, keys, batch, &count, NULL);
        if (status != 0 && errno != ENOENT)
            return false;
        for (uint32_t i = 0; i < count; i++) {
            const struct timed_process *process =
                find_process(waits, batch[i].process.pid, batch[i].process.incarnation);
            if (waits->is_final || (process && is_due(waits, process)))
                *(struct copied_clock *)vector_push(&waits->clocks) =
                    (struct copied_clock){batch[i].process.pid, batch[i]};
        }
    }
    vector_sort(&waits->clocks, compare_pids);
    return true;
}

bool open_waits_copy_clocks(struct open_waits *waits, uint64_t end_ns)
{
    waits->is_final = end_ns != 0;
    waits->copied_ns = end_ns ?: clock_monotonic_ns();
    bool is_any_due = false;
    for (struct map_entry at = {0}; !is_any_due && map_next(&waits->processes, &at);)
        is_any_due = is_due(waits, process_at(&at));
    __atomic_store_n(&waits->programs->bss->clocks_copied_ns, waits->copied_ns, __ATOMIC_SEQ_CST);
    uint64_t cpu_ns = clock_own_cpu_ns();
    bool has_copy = is_any_due && copy_clocks(waits);
    waits->copy_cost_ns = clock_own_cpu_ns() - cpu_ns;
    return has_copy;
}

static void report_wait(const struct open_waits *waits, const struct thread_clock *clock,
                        struct held_stack *held)
{
    struct wait_record record = {.header = clock->process,
                                 .tid = clock->tid,
                                 .stage = waits->is_final ? WAIT_ENDED : WAIT_GOES_ON,
                                 .since_ns = clock->since_ns,
                                 .time_ns = waits->copied_ns};
    if (clock->place != PLACE_ON_CPU) {
        record.own = own_ticks_at(clock, record.time_ns, waits->period_ns);
        record.weighted = weighted_ticks(clock, record.own, record.time_ns, waits->period_ns,
                                         (uint32_t)hash_bytes(bytes_of(&record.since_ns, sizeof(uint64_t))));
    }
    if (held)
        release_stack(waits, held, &record);
    waits->sink.deliver(waits->sink.context, &record.header, sizeof(record));
}

/* A long wait would weigh too much if it stood for others, so once it is read it counts for itself alone.
 * That is fair only because we read it whether or not the kernel picked it. */
static bool needs_reading(const struct open_waits *waits, const struct thread_clock *clock)
{
    return (clock->place == PLACE_UNWALKED || (clock->place == PLACE_WALKED && clock->weight > 1)) &&
           clock->since_ns + LONG_WAIT_NS < waits->copied_ns && !waits->is_final;
}

/* Reports one clock, and moves what is held for its wait to `kept`. True if its stack is to be read. */
static bool report_clock(const struct open_waits *waits, struct timed_process *process,
                         const struct thread_clock *clock, struct map *kept)
{
    struct held_stack *held = map_find(&process->held, &clock->tid);
    report_wait(waits, clock, held);
    if (held)
        held->has_no_clock = false;
    if (held && held->since_ns == clock->since_ns) {
        *(struct held_stack *)map_insert(kept, &clock->tid, NULL) = *held;
        held->sample = (struct buffer){0};
    } else if (needs_reading(waits, clock)) {
        ((struct held_stack *)map_insert(kept, &clock->tid, NULL))->since_ns = clock->since_ns;
        return true;
    }
    return false;
}

static void report_threads_without_clocks(const struct open_waits *waits, struct timed_process *process,
                                          struct map *kept)
{
    for (struct map_entry at = {0}; map_next(&process->held, &at);) {
        struct held_stack *held = at.value;
        if (!held->has_no_clock)
            continue;
        struct thread_clock clock = {
            .process = {RECORD_WAIT, process->header.pid, process->header.incarnation},
            .tid = *(const uint32_t *)at.key};
        start_thread_clock(&clock, held->since_ns, waits->period_ns);
        report_wait(waits, &clock, held);
        *(struct held_stack *)map_insert(kept, at.key, NULL) = *held;
        held->sample = (struct buffer){0};
    }
}

static void report_process(struct open_waits *waits, struct timed_process *process)
{
    uint64_t cpu_ns = waits->share > 0 ? clock_own_cpu_ns() : 0;
    struct map kept = MAP_OF(uint32_t, struct held_stack);
    bool has_stacks_to_read = false;
    size_t first = vector_count_below(&waits->clocks, process->header.pid);
    size_t end = vector_count_below(&waits->clocks, process->header.pid + UINT64_C(1));
    for (size_t i = first; i < end; i++) {
        const struct copied_clock *copy = vector_at(&waits->clocks, i);
        has_stacks_to_read |= report_clock(waits, process, &copy->clock, &kept);
    }
    report_threads_without_clocks(waits, process, &kept);
    free_held(&process->held);
    process->held = kept;
    struct wait_record done = {.header = {RECORD_WAIT, process->header.pid, process->header.incarnation},
                               .stage = WAITS_ALL_REPORTED,
                               .time_ns = waits->copied_ns};
    waits->sink.deliver(waits->sink.context, &done.header, sizeof(done));
    if (has_stacks_to_read)
        read_stacks(waits, process, 0);
    if (waits->share > 0) {
        uint64_t cost_ns =
            clock_own_cpu_ns() - cpu_ns + waits->copy_cost_ns * (end - first) / MAX(waits->clocks.count, 1);
        process->next_report_ns = waits->copied_ns + (uint64_t)((double)cost_ns / waits->share);
    }
}

void open_waits_report(struct open_waits *waits)
{
    for (struct map_entry at = {0}; map_next(&waits->processes, &at);)
        if (is_due(waits, process_at(&at)))
            report_process(waits, process_at(&at));
}
