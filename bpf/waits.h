/* Follows threads off the CPU and back. See "Off the CPU" in docs/architecture.md. */
#pragma once

#include "bpf/clocks.h"
#include "bpf/samples.h"

/* A wait that is shorter than this is quick. */
#define QUICK_NS 100000
/* A thread that leaves the CPU less often than once in this long is never guessed about. */
#define BUSY_CYCLE_NS 400000
/* One that leaves it less often than once in this long is thinned out that much less. */
#define THINNED_CYCLE_NS 1000000
/* A thread's samples may stray this many ticks from its CPU time before their weights are corrected. */
#define RUNNING_SLACK 2
#define WRONG_GUESS_PENALTY 40
#define LONGEST_PENALTY_NS 4000000000

/* When the loader last copied the clocks. It may hold the stack of any wait that began earlier. */
uint64_t clocks_copied_ns;

/* We skip the stack walk for waits that we expect to be quick. If one turns out long, we walk at every switch
 * for a while, so that such waits never exceed about 1/40 of the thread's time. */
static __always_inline void learn_from_wait(struct thread_clock *clock, uint64_t now)
{
    uint64_t duration = now - clock->since_ns;
    if (duration < QUICK_NS) {
        clock->quick_sites |= clock->site;
    } else if (clock->quick_sites & clock->site) {
        uint64_t penalty = (clock->no_guessing_until_ns > now ? clock->no_guessing_until_ns - now : 0) +
                           duration * WRONG_GUESS_PENALTY;
        clock->no_guessing_until_ns = now + (penalty < LONGEST_PENALTY_NS ? penalty : LONGEST_PENALTY_NS);
        clock->quick_sites &= ~clock->site;
    }
}

/* Whether it was picked or passed over, and the loader cannot have found it long enough to count by itself.
 */
static __always_inline bool is_thinned_wait(const struct thread_clock *clock)
{
    bool was_passed_over = !clock->weight && clock->place == PLACE_UNWALKED && !clock->is_outside_python;
    return settings.waiting && (clock->weight > 1 || was_passed_over) &&
           clock->since_ns + LONG_WAIT_NS >= clocks_copied_ns;
}

/* If userspace may be holding the wait's stack, it has to hear of the end, or the wait would seem to go on.
 * Such a record may use the room that samples leave free in the ring buffer. */
static __always_inline void report_end(struct thread_clock *clock, struct waited_ticks own, uint64_t now)
{
    bool has_ticks = clock->weight > 1 || (clock->weight && own.blocked + own.runnable);
    bool is_awaited = clock->place == PLACE_NEVER_RAN || clock->involves_gil ||
                      (clock->place != PLACE_IGNORED && clock->since_ns < clocks_copied_ns);
    bool is_thinned = is_thinned_wait(clock);
    if (is_thinned)
        owe_ticks(&clock->thinned, own);
    if (!has_ticks && !is_awaited)
        return;
    struct wait_record record = {clock->process, clock->tid, WAIT_ENDED, clock->since_ns, now, own};
    record.weighted = weighted_ticks(clock, own, now, settings.period_ns, bpf_get_prandom_u32());
    if (is_thinned && clock->weight)
        settle_ticks(&clock->thinned, &record.weighted, bpf_get_prandom_u32());
    uint64_t ticks = record.weighted.blocked + record.weighted.runnable;
    if (clock->lost_gil_wait)
        count_loss(LOST_GIL_WAIT, LOSS_BUFFER_FULL, ticks);
    if (!is_awaited && (!ticks || !settings.waiting))
        return;
    uint64_t room = is_awaited || clock->place == PLACE_WALKED ? settings.ring_bytes : settings.sample_room;
    if (send_within(&record, sizeof(record), room, false) || !settings.waiting)
        return;
    count_loss(LOST_BLOCKED, LOSS_BUFFER_FULL, record.weighted.blocked);
    count_loss(LOST_RUNNABLE, LOSS_BUFFER_FULL, record.weighted.runnable);
}

static __always_inline void end_wait(struct thread_clock *clock, uint64_t now)
{
    report_end(clock, own_ticks_at(clock, now, settings.period_ns), now);
    add_waiting_time(clock, duration_at(clock, now), settings.period_ns);
    learn_from_wait(clock, now);
    clock->place = PLACE_ON_CPU;
    clock->since_ns = now;
}

/* For the current thread. If its clock says that it is off the CPU, then either it was already running when
 * its process was attached, or the kernel did not run on_switch as it came back, which does happen. */
static __always_inline void count_running(struct thread_clock *clock, uint64_t now)
{
    if (clock->place == PLACE_ON_CPU)
        clock->unsampled_running_ns += now - clock->since_ns;
    else if (clock->place == PLACE_NEVER_RAN && !clock->woken_ns)
        report_no_wait(clock->process, clock->tid, now);
    else
        end_wait(clock, now);
    clock->place = PLACE_ON_CPU;
    clock->since_ns = now;
}

/* What a timer sample of the current thread counts for. That is one tick, unless chance or a stalled virtual
 * CPU has given the thread too many samples or too few. The slack goes both ways, so what remains when a
 * thread ends is as often a surplus as a shortfall. Inlined, it would take stack that the walk needs. */
__noinline uint64_t take_running_ticks(uint64_t now)
{
    uint32_t key = bpf_get_current_pid_tgid();
    struct thread_clock *clock = find_clock(key);
    if (!clock && add_clock(bpf_get_current_task()))
        clock = find_clock(key);
    if (!clock) {
        if (!is_exiting(current_task()))
            count_missed(LOSS_WAIT_MISSED);
        return 1;
    }
    count_running(clock, now);
    int64_t slack_ns = RUNNING_SLACK * settings.period_ns, unsampled_ns = clock->unsampled_running_ns;
    uint64_t ticks = unsampled_ns >= -slack_ns;
    if (unsampled_ns > slack_ns)
        ticks += (uint64_t)(unsampled_ns - slack_ns) / settings.period_ns;
    clock->unsampled_running_ns -= ticks * settings.period_ns;
    return ticks;
}

/* Judges by the last wait at the same depth of the C stack. Even a quick wait matters if it involves the GIL.
 */
static __always_inline bool expects_quick_wait(struct thread_clock *clock, bool is_runnable)
{
    clock->site = 0;
    if (clock->cycle_ns > BUSY_CYCLE_NS || (settings.gil_waits && !clock->is_outside_python))
        return false;
    struct pt_regs *registers = user_registers();
    uint64_t site = is_runnable ? 0 : BPF_CORE_READ(registers, sp);
    clock->site = 1ULL << (mix(1, site) >> 58);
    return clock->quick_sites & clock->site &&
           (clock->is_outside_python || clock->since_ns > clock->no_guessing_until_ns);
}

/* Over budget, one wait in N is picked at random to stand for N. Gives N, or 0 for a wait that is left out.
 * The threads that switch most give up most, so that a quiet thread's few waits are all still seen. */
static __always_inline uint32_t draw_weight(const struct thread_clock *clock)
{
    uint64_t thinning = thinning_of(clock->process.pid, SOURCE_SWITCH, clock->since_ns);
    if (clock->cycle_ns > THINNED_CYCLE_NS)
        thinning = 1 + (thinning - 1) * THINNED_CYCLE_NS / clock->cycle_ns;
    return thinning == 1 || bpf_get_prandom_u32() % thinning == 0 ? thinning : 0;
}

static __always_inline uint64_t awaited_futex(void)
{
    struct pt_regs *registers = user_registers();
    return BPF_CORE_READ(registers, SYSTEM_CALL) == SYSTEM_CALL_FUTEX
               ? BPF_CORE_READ(registers, FIRST_ARGUMENT)
               : 0;
}

static __always_inline enum thread_place walk_leaving_thread(void *context, struct thread_clock *clock)
{
    uint32_t pid = clock->process.pid;
    const struct watched_process *process = bpf_map_lookup_elem(&processes, &pid);
    walk_ref ref = walk_in(CONTEXT_INTERRUPTS_OFF);
    struct walk *walk =
        process && is_in_scope(current_task()) ? prepare_walk(ref, pid, process, clock->since_ns) : NULL;
    if (!walk)
        return PLACE_IGNORED;
    clock->process.incarnation = process->incarnation;
    if (settings.gil_waits)
        walk->futex = awaited_futex();
    enum walk_result result = complete_sample(context, ref, walk, process, walk_current_thread(ref));
    if (result == WALK_NOT_STARTED)
        return PLACE_IGNORED;
    walk->sample.source = SOURCE_SWITCH;
    walk->sample.weight = clock->weight;

    bool involves_gil = settings.gil_waits && walk->sample.flags & (SAMPLE_HOLDS_GIL | SAMPLE_WAITS_FOR_GIL);
    clock->is_outside_python =
        !involves_gil && result == WALK_NO_FRAMES && walk->sample.flags & SAMPLE_SIDE_THREAD;
    if (clock->is_outside_python || (!involves_gil && !settings.waiting))
        return PLACE_IGNORED;
    enum sending sending = send_walk(ref, walk, result);
    clock->involves_gil = involves_gil && sending != NOT_SENT;
    clock->lost_gil_wait = sending == NOT_SENT && walk->sample.flags & SAMPLE_WAITS_FOR_GIL;
    return sending == SENT_WHOLE ? PLACE_WALKED : PLACE_UNWALKED;
}

/* A thread that switches tens of thousands of times a second cannot afford a walk each time, and needs none
 * for a wait that will be over before its next tick. If the wait lasts after all, the loader reads the stack.
 * If it ends before the loader comes to it, its ticks go to [unknown]. */
static __always_inline void begin_wait(void *context, struct thread_clock *clock, bool is_runnable,
                                       uint64_t now)
{
    count_running(clock, now);
    clock->cycle_ns += (now - clock->left_ns) / 8 - clock->cycle_ns / 8;
    clock->left_ns = now;
    clock->woken_ns = is_runnable ? now : 0;
    clock->involves_gil = clock->lost_gil_wait = false;
    clock->expects_quick = expects_quick_wait(clock, is_runnable);
    bool is_skipped = clock->expects_quick && clock->next_tick_ns - clock->waited_ns > QUICK_NS;
    clock->weight = is_skipped ? !clock->is_outside_python : draw_weight(clock);
    if (is_skipped || !clock->weight) {
        clock->place = PLACE_UNWALKED;
        return;
    }
    clock->place = walk_leaving_thread(context, clock);
    if (clock->place == PLACE_IGNORED)
        clock->weight = clock->thinned.owed_ticks = 0;
    charge_since(clock->process.pid, SOURCE_SWITCH, now);
}

static __always_inline bool is_still_runnable(struct task_struct *task)
{
    struct task_struct___before_5_14 *old = (void *)task;
    return bpf_core_field_exists(task->__state) ? task->__state == 0 : old->state == 0;
}

/* The thread that leaves is still the current one, so its memory can be read. */
SEC("tp_btf/sched_switch")
int on_switch(uint64_t *context)
{
    uint64_t now = 0;
    struct thread_clock *leaving = clock_of(context, 1);
    if (leaving) {
        now = bpf_ktime_get_ns();
        begin_wait(context, leaving, context[0] || is_still_runnable((struct task_struct *)context[1]), now);
    }
    struct thread_clock *arriving = clock_of(context, 2);
    if (arriving && arriving->place != PLACE_ON_CPU)
        end_wait(arriving, now ? now : bpf_ktime_get_ns());
    return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(uint64_t *context)
{
    struct thread_clock *clock = clock_of(context, 0);
    if (clock && !clock->woken_ns)
        clock->woken_ns = bpf_ktime_get_ns();
    return 0;
}

/* Of the current thread. False if it has none. */
static __always_inline bool remove_clock(uint32_t key)
{
    struct thread_clock *clock = find_clock(key);
    if (!clock)
        return false;
    count_running(clock, bpf_ktime_get_ns());
    bpf_map_delete_elem(&clocks, &key);
    return true;
}

SEC("raw_tp/sched_process_exit")
int on_thread_exit(void *context)
{
    uint32_t key = bpf_get_current_pid_tgid(), pid = current_pid();
    const struct watched_process *process = bpf_map_lookup_elem(&processes, &pid);
    if (!remove_clock(key) && is_attached(process))
        report_no_wait((struct record_header){RECORD_WAIT, pid, process->incarnation}, current_tid(),
                       bpf_ktime_get_ns());
    return 0;
}

/* The new program's time starts when it is attached. The second argument is the thread's id before the exec.
 */
SEC("raw_tp/sched_process_exec")
int on_thread_exec(struct bpf_raw_tracepoint_args *context)
{
    remove_clock(context->args[1]);
    return 0;
}
