/* Takes one sample of the current thread, from a timer or from the scheduler. */
#pragma once

#include "bpf/current_thread.h"
#include "bpf/native.h"
#include "bpf/shared_root.h"

static __always_inline void count_failed_walk(enum walk_result result, uint64_t ticks)
{
    if (result == WALK_UNREADABLE || result == WALK_TORN)
        count_loss(result == WALK_TORN ? LOSS_TORN : LOSS_UNREADABLE, ticks);
}

static __always_inline bool is_wanted(const struct walk *walk, enum walk_result result)
{
    return result == WALK_DONE && (!settings.wanted_flags || walk->sample.flags & settings.wanted_flags);
}
