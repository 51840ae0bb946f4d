/* The kernel programs. This file holds the one that a timer runs on every CPU. */
#include "bpf/current_thread.h"
#include "bpf/native.h"
#include "bpf/processes.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct timer_block {
    uint32_t left;
    uint32_t skipped;
};

ARRAY_MAP(timer_blocks, BPF_MAP_TYPE_PERCPU_ARRAY, struct timer_block, 1);

/* The timer runs a little fast. Skipping one interrupt, at a random place in each block, restores the rate.
 */
static __always_inline bool is_spare_interrupt(void)
{
    uint32_t only = 0;
    struct timer_block *block = bpf_map_lookup_elem(&timer_blocks, &only);
    if (!block)
        return false;
    if (block->left == 0) {
        block->left = settings.timer_block;
        block->skipped = bpf_get_prandom_u32() % settings.timer_block;
    }
    return --block->left == block->skipped;
}

static __always_inline void send_sample(struct walk *walk, enum walk_result result)
{
    if (result == WALK_UNREADABLE || result == WALK_TORN)
        count_loss(result == WALK_TORN ? LOSS_TORN : LOSS_UNREADABLE, 1);
    if (result != WALK_DONE || (walk->sample.flags & settings.required_flags) != settings.required_flags)
        return;
    if (!send_record(&walk->sample, sample_size(walk), false))
        count_loss(LOSS_BUFFER_FULL, 1);
}

SEC("perf_event")
int on_timer(void *context)
{
    if (is_spare_interrupt())
        return 0;
    uint32_t pid = current_pid();
    struct watched_process *process = bpf_map_lookup_elem(&processes, &pid);
    if (!process || !is_in_scope(current_task()))
        return 0;
    walk_ref ref = bpf_get_smp_processor_id();
    struct walk *walk = prepare_walk(ref, pid, process);
    enum walk_result result = walk ? walk_current_thread(ref) : WALK_NOT_STARTED;
    if (result == WALK_NOT_STARTED)
        report_if_changed(pid, process);
    else if (walk)
        send_sample(walk, add_native(context, ref, walk, result));
    return 0;
}
