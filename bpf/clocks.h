/* Keeps a clock for each thread of the attached processes. See bpf/thread_clock.h. */
#pragma once

#include "bpf/tasks.h"
#include "bpf/thread_clock.h"
#include "bpf/walk_fields.h"

/* A thread is taken to switch seldom until a few dozen switches show otherwise. */
#define FIRST_CYCLE_NS 8000000

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, uint32_t);
    __type(value, struct thread_clock);
    __uint(max_entries, MAX_THREADS);
} clocks SEC(".maps");

static __always_inline struct thread_clock *find_clock(uint32_t key)
{
    return bpf_map_lookup_elem(&clocks, &key);
}

static __always_inline bool is_attached(const struct watched_process *process)
{
    return process && process->attached_ns && process->anchors.interpreters_head;
}

/* The only insertion from the scheduler's path, and once in a thread's life. */
__noinline int add_clock(uint64_t task_address)
{
    struct task_struct *task = (struct task_struct *)task_address;
    uint32_t pid = pid_of(task);
    const struct watched_process *process = bpf_map_lookup_elem(&processes, &pid);
    if (!is_attached(process) || is_exiting(task) || !is_in_scope(task))
        return false;
    struct thread_clock clock = {.process = {RECORD_WAIT, pid, process->incarnation}, .tid = tid_of(task)};
    clock.cycle_ns = FIRST_CYCLE_NS;
    uint64_t born_ns = BPF_CORE_READ(task, start_time);
    start_thread_clock(&clock, born_ns > process->attached_ns ? born_ns : process->attached_ns,
                       settings.period_ns);
    uint32_t key = BPF_CORE_READ(task, pid);
    return bpf_map_update_elem(&clocks, &key, &clock, BPF_NOEXIST) == 0;
}

/* Of the task in a tracepoint's argument. Reading that again gives the plain number that add_clock takes. */
static __always_inline struct thread_clock *clock_of(const uint64_t *context, size_t argument)
{
    struct task_struct *task = (struct task_struct *)context[argument];
    uint32_t key = task->pid;
    struct thread_clock *clock = key ? find_clock(key) : NULL;
    if (clock || !key)
        return clock;
    uint32_t pid = task->tgid;
    if (!settings.pid_namespace && !bpf_map_lookup_elem(&processes, &pid))
        return NULL;
    uint64_t address = 0;
    bpf_probe_read_kernel(&address, sizeof(address), (const uint64_t *)opaque((uint64_t)context) + argument);
    return add_clock(address) ? find_clock(key) : NULL;
}

/* Says that a thread is in no wait, to a loader that may think otherwise. */
static __always_inline void report_no_wait(struct record_header process, uint32_t tid, uint64_t now)
{
    struct wait_record record = {process, tid, WAIT_ENDED, now, now};
    send_within(&record, sizeof(record), settings.ring_bytes, false);
}
