/* The loader's side of the modes that count time off the CPU: see bpf/thread_clock.h.
 *
 * It stands between the ring buffer and the sink, keeps the stack that each thread left the CPU with, and
 * delivers it with the ticks that it earns. */
#pragma once

#include "backend/sampler.h"

struct waiting;

struct waiting *waiting_create(const struct sampler_options *options, int clocks_fd,
                               struct sampler_sink sink);
/* Accepts NULL. */
void waiting_destroy(struct waiting *waiting);

/* `attached_ns` is when threads that are already blocked begin to count, or 0 for a forked child. */
void waiting_attach(struct waiting *waiting, struct record_header header,
                    const struct python_runtime *runtime, uint64_t attached_ns);
void waiting_forget(struct waiting *waiting, uint32_t pid);

/* Takes any record from the kernel, and passes on what is for the sink. */
void waiting_take(struct waiting *waiting, const struct record_header *record, size_t size);

/* Call the first, then take every record that is waiting, then call the second. */
void waiting_copy_clocks(struct waiting *waiting);
void waiting_count_unfinished(struct waiting *waiting);
