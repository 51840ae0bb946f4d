/* The sampler that walks stacks in the kernel. This side keeps the maps and drains the ring buffer. */
#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/epoll.h>

#include "backend/bpf/diagnosis.h"
#include "backend/bpf/haste.h"
#include "backend/bpf/open_waits.h"
#include "backend/bpf/programs.h"
#include "backend/bpf/stack_tops.h"
#include "backend/bpf/timers.h"
#include "base/alloc.h"
#include "os/clock.h"

/* Even if records come faster than they are read, the caller gets a turn. */
#define LONGEST_DRAIN_NS (250 * NS_PER_MS)
/* A record that takes longer than this may have been held up by other processes. */
#define SLOW_RECORD_NS (200 * NS_PER_US)
/* Beyond this, a sample with native frames is loading a file's symbols, which no thinning would avoid. */
#define DEAREST_NATIVE_SAMPLE_NS NS_PER_MS

struct bpf_sampler {
    struct sampler base;
    struct sampler_sink sink;
    struct sampler_options options;
    struct sampler_bpf *programs;
    struct ring_buffer *ring;
    struct stack_tops tops;
    struct timers *timers;
    struct haste haste;
    struct open_waits *open_waits; /* NULL unless waits are captured */
    uint64_t next_count_ns;
    struct intern_table layouts; /* numbered as in the kernel's map */
    uint64_t reported_losses[LOST_KIND_COUNT][LOSS_REASON_COUNT];
    uint64_t drain_end_ns;
    uint64_t record_start_ns;
    uint64_t charged_cpu_ns; /* about what our own CPU clock read at that time */
    bool has_told_of_thinning;
    bool has_backlog; /* the last drain ran out of time */
    bool saw_process_record;
};

static struct bpf_sampler *self_of(struct sampler *sampler)
{
    return (struct bpf_sampler *)sampler;
}

static bool find_process(struct bpf_sampler *self, uint32_t pid, struct watched_process *process)
{
    return bpf_map_lookup_elem(bpf_map__fd(self->programs->maps.processes), &pid, process) == 0;
}

static bool find_incarnation(struct bpf_sampler *self, uint32_t pid, uint64_t incarnation,
                             struct watched_process *process)
{
    return find_process(self, pid, process) && process->incarnation == incarnation;
}

static bool put_process(struct bpf_sampler *self, uint32_t pid, const struct watched_process *process,
                        uint64_t condition)
{
    return bpf_map_update_elem(bpf_map__fd(self->programs->maps.processes), &pid, process, condition) == 0;
}

/* An update from this side can cross with an exec, and put the old program's entry back. */
static void undo_stale_update(struct bpf_sampler *self, const struct process_record *exec)
{
    struct watched_process process;
    if (!find_incarnation(self, exec->header.pid, exec->previous_incarnation, &process))
        return;
    process = (struct watched_process){
        .incarnation = exec->header.incarnation, .code_salt = exec->header.incarnation, .saw_exec = true};
    put_process(self, exec->header.pid, &process, BPF_EXIST);
}

/* Adds the time that a record took here to its process's budget in the kernel. */
static void charge_record(struct bpf_sampler *self, const struct record_header *record, uint64_t now_ns)
{
    const struct sample_record *sample = record->kind == RECORD_SAMPLE ? (const void *)record : NULL;
    enum sample_source source = sample                          ? sample->source
                                : record->kind == RECORD_WAIT   ? SOURCE_SWITCH
                                : record->kind == RECORD_MEMORY ? SOURCE_FAULT
                                                                : SOURCE_TIMER;
    uint64_t price = self->programs->rodata->settings.prices[source],
             cost_ns = now_ns - self->record_start_ns;
    if (price && cost_ns > SLOW_RECORD_NS) {
        uint64_t cpu_ns = clock_own_cpu_ns();
        cost_ns = MIN(cost_ns, cpu_ns - MIN(cpu_ns, self->charged_cpu_ns));
        self->charged_cpu_ns = cpu_ns - cost_ns;
    }
    self->charged_cpu_ns += cost_ns;
    self->record_start_ns = now_ns;
    if (sample && sample->flags & SAMPLE_HAS_NATIVE)
        cost_ns = MIN(cost_ns, DEAREST_NATIVE_SAMPLE_NS);
    if (price && !record_is_about_process(record))
        budget_charge(&self->programs->bss->budgets[record->pid % BUDGET_COUNT].paid_at_ns[source], now_ns,
                      cost_ns * price);
}

static int on_record(void *context, void *data, size_t size)
{
    struct bpf_sampler *self = context;
    const struct record_header *record = data;
    if (record->kind == RECORD_STACK_TOP) {
        struct bytes sample = stack_tops_complete(&self->tops, bytes_of(data, size));
        record = (const void *)sample.data;
        size = sample.size;
    }
    if (record->kind == RECORD_EXEC)
        undo_stale_update(self, data);
    if (record->kind == RECORD_EXEC || record->kind == RECORD_FORK)
        timers_cover(self->timers, record->pid);
    self->saw_process_record |= record_is_about_process(record);
    if (self->open_waits)
        open_waits_observe(self->open_waits, record);
    self->sink.deliver(self->sink.context, record, size);
    uint64_t now_ns = clock_monotonic_ns();
    charge_record(self, record, now_ns);
    self->has_backlog = now_ns > self->drain_end_ns;
    return self->has_backlog ? -EAGAIN : 0;
}

static void drain(struct bpf_sampler *self)
{
    self->has_backlog = false;
    self->charged_cpu_ns = self->options.max_overhead > 0 ? clock_own_cpu_ns() : 0;
    self->record_start_ns = clock_monotonic_ns();
    self->drain_end_ns = self->record_start_ns + LONGEST_DRAIN_NS;
    ring_buffer__consume(self->ring);
}

/* Also reports the waits that are not yet over. Those that ended since the clocks were copied must be heard
 * of first, or they would be counted twice. */
static void drain_and_count(struct bpf_sampler *self)
{
    self->next_count_ns = clock_monotonic_ns() + CLOCK_BEAT_NS / 2;
    bool has_copy = self->open_waits && open_waits_copy_clocks(self->open_waits, 0);
    drain(self);
    if (has_copy && !self->has_backlog)
        open_waits_report(self->open_waits);
}

static bool watch(struct sampler *sampler, uint32_t pid, uint64_t *incarnation, struct error *error)
{
    struct bpf_sampler *self = self_of(sampler);
    uint64_t now = clock_monotonic_ns();
    struct watched_process process = {.incarnation = now, .code_salt = now};
    if (put_process(self, pid, &process, BPF_NOEXIST) || find_process(self, pid, &process)) {
        *incarnation = process.incarnation;
        timers_cover(self->timers, pid);
        return true;
    }
    fail(error, ERROR_FAILED, "cannot watch process %" PRIu32 ": %d are watched already", pid, MAX_PROCESSES);
    return error_remedy(error, "Choose fewer, with --cgroup or --container.");
}

static bool load_layout(struct bpf_sampler *self, const struct python_layout *layout, uint32_t *index)
{
    struct bytes key = bytes_of(layout, sizeof(*layout));
    if (intern_find(&self->layouts, key, index))
        return true;
    if (self->layouts.count == MAX_LAYOUTS)
        return false;
    *index = intern_add(&self->layouts, key);
    return bpf_map_update_elem(bpf_map__fd(self->programs->maps.layouts), index, layout, BPF_ANY) == 0;
}

static void attach(struct sampler *sampler, uint32_t pid, uint64_t incarnation,
                   const struct python_runtime *runtime)
{
    struct bpf_sampler *self = self_of(sampler);
    struct watched_process process;
    if (!find_incarnation(self, pid, incarnation, &process))
        return;
    if (!load_layout(self, &runtime->layout, &process.layout)) {
        log_notice(self->options.log,
                   "not sampling process %" PRIu32 ": more than %d builds of Python were seen", pid,
                   MAX_LAYOUTS);
        return;
    }
    bool is_first = !process.attached_ns;
    if (is_first)
        process.attached_ns = clock_monotonic_ns();
    process.anchors = runtime->anchors;
    process.labels = runtime->labels;
    if (put_process(self, pid, &process, BPF_EXIST) && self->open_waits)
        open_waits_attach(self->open_waits, (struct record_header){RECORD_SAMPLE, pid, incarnation}, runtime,
                          is_first ? process.attached_ns : 0);
    haste_tend(&self->haste, UINT64_MAX);
    /* A thread that was already holding the GIL must be known before others are found waiting for it. */
    if (is_first && self->programs->rodata->settings.gil_waits)
        self->next_count_ns = 0;
}

static void forget(struct sampler *sampler, uint32_t pid, uint64_t incarnation)
{
    struct bpf_sampler *self = self_of(sampler);
    struct watched_process process;
    if (find_incarnation(self, pid, incarnation, &process))
        bpf_map_delete_elem(bpf_map__fd(self->programs->maps.processes), &pid);
    if (self->open_waits)
        open_waits_forget(self->open_waits, pid, incarnation);
}

static void forget_code(struct sampler *sampler, uint32_t pid, uint64_t incarnation)
{
    struct bpf_sampler *self = self_of(sampler);
    struct watched_process process;
    if (!find_incarnation(self, pid, incarnation, &process))
        return;
    process.code_salt = clock_monotonic_ns();
    put_process(self, pid, &process, BPF_EXIST);
}

/* Waits no longer than to the next beat. False if a signal cut the wait short. */
static bool wait_for_records(struct bpf_sampler *self, uint64_t now_ns, uint64_t deadline_ns)
{
    struct epoll_event event;
    int ms = (int)((MIN(deadline_ns, clock_beat_after(now_ns, 0)) - now_ns + NS_PER_MS - 1) / NS_PER_MS);
    return epoll_wait(ring_buffer__epoll_fd(self->ring), &event, 1, ms) >= 0;
}

static bool run(struct sampler *sampler, uint64_t deadline_ns, struct error *error __attribute__((unused)))
{
    struct bpf_sampler *self = self_of(sampler);
    self->saw_process_record = false;
    uint64_t now = clock_monotonic_ns();
    bool go_on;
    do {
        go_on = now < deadline_ns && (!self->next_count_ns || wait_for_records(self, now, deadline_ns));
        if (clock_monotonic_ns() >= self->next_count_ns)
            drain_and_count(self);
        else
            drain(self);
        now = clock_monotonic_ns();
        timers_tend(self->timers, now);
        haste_tend(&self->haste, now);
    } while (go_on && now < deadline_ns && !self->saw_process_record);
    if (self->programs->bss->thinned_pid && !self->has_told_of_thinning) {
        self->has_told_of_thinning = true;
        sampler_note_thinning(&self->options, self->programs->bss->thinned_pid);
    }
    return true;
}

/* Ticks that were thinned out just before the end have no later sample to carry them. */
static void count_unsampled(struct bpf_sampler *self)
{
    struct watched_process process;
    int map_fd = bpf_map__fd(self->programs->maps.processes);
    for (uint32_t pid = 0; bpf_map_get_next_key(map_fd, &pid, &pid) == 0;)
        if (find_process(self, pid, &process) && process.has_started && process.unsampled_ticks > 0)
            self->programs->bss->losses[LOST_RUNNING][LOSS_LATE] += (uint64_t)process.unsampled_ticks;
}

static void finish(struct sampler *sampler)
{
    struct bpf_sampler *self = self_of(sampler);
    haste_tend(&self->haste, UINT64_MAX);
    timers_stop(self->timers);
    self->timers = NULL;
    drain_and_count(self);
    /* Detaching can take tens of milliseconds, which are no part of the profile. */
    uint64_t end_ns = clock_monotonic_ns();
    bpf_link__destroy(self->programs->links.on_switch);
    self->programs->links.on_switch = NULL;
    sampler_bpf__detach(self->programs);
    /* A hook that was still attached could end a wait that is in the copy, which would then count twice. */
    bool has_copy = self->open_waits && open_waits_copy_clocks(self->open_waits, end_ns);
    do
        drain(self);
    while (self->has_backlog);
    if (has_copy)
        open_waits_report(self->open_waits);
    if (self->programs->bss->thinned_pid)
        count_unsampled(self);
}

static void take_losses(struct sampler *sampler, uint64_t losses[LOST_KIND_COUNT][LOSS_REASON_COUNT])
{
    struct bpf_sampler *self = self_of(sampler);
    for (int kind = 0; kind < LOST_KIND_COUNT; kind++) {
        for (int reason = 0; reason < LOSS_REASON_COUNT; reason++) {
            uint64_t total = __atomic_load_n(&self->programs->bss->losses[kind][reason], __ATOMIC_RELAXED);
            losses[kind][reason] += total - self->reported_losses[kind][reason];
            self->reported_losses[kind][reason] = total;
        }
    }
}

static void destroy(struct sampler *sampler)
{
    struct bpf_sampler *self = self_of(sampler);
    timers_stop(self->timers);
    open_waits_destroy(self->open_waits);
    ring_buffer__free(self->ring);
    stack_tops_free(&self->tops);
    sampler_bpf__destroy(self->programs);
    intern_free(&self->layouts);
    free(self);
}

static const struct sampler_ops operations = {
    .name = "bpf",
    .reports_unknown = true,
    .reports_deaths = true,
    .destroy = destroy,
    .watch = watch,
    .attach = attach,
    .forget = forget,
    .forget_code = forget_code,
    .run = run,
    .finish = finish,
    .take_losses = take_losses,
};

static bool start(struct bpf_sampler *self, const struct sampler_options *options, struct error *error)
{
    self->programs = programs_load(options, error);
    if (!self->programs)
        return false;
    self->ring = ring_buffer__new(bpf_map__fd(self->programs->maps.records), on_record, self, NULL);
    if (!self->ring)
        return diagnose_load_failure(errno, error);
    if (self->programs->links.on_switch)
        self->open_waits = open_waits_create(options, self->programs, self->sink);
    self->timers = timers_start(self->programs, &self->options, error);
    if (self->timers && options->is_launching)
        haste_begin(&self->haste);
    return self->timers != NULL;
}

struct sampler *bpf_sampler_create(const struct sampler_options *options, struct sampler_sink sink,
                                   struct error *error)
{
    struct bpf_sampler *self = xcalloc(1, sizeof(*self));
    *self = (struct bpf_sampler){.base = {&operations}, .sink = sink, .options = *options};
    if (start(self, options, error))
        return &self->base;
    destroy(&self->base);
    return NULL;
}
