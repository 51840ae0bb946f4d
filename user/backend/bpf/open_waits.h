/* Reports the waits that are not over yet, which the kernel says nothing of until they are.
 *
 * It copies the kernel's thread clocks several times a second and makes a RECORD_WAIT of each. Where the
 * kernel sent no stack, it reads one from userspace. See "Off the CPU" in docs/architecture.md. */
#pragma once

#include "backend/bpf/programs.h"

struct open_waits;

/* `programs` must outlive it. */
struct open_waits *open_waits_create(const struct sampler_options *options, struct sampler_bpf *programs,
                                     struct sampler_sink sink);
/* Accepts NULL. */
void open_waits_destroy(struct open_waits *waits);

/* `attached_ns` is when threads that are already blocked begin to count, or 0 if there can be none. */
void open_waits_attach(struct open_waits *waits, struct record_header header,
                       const struct python_runtime *runtime, uint64_t attached_ns);
void open_waits_forget(struct open_waits *waits, uint32_t pid, uint64_t incarnation);

/* Must see each record from the kernel just before the sink does. */
void open_waits_observe(struct open_waits *waits, const struct record_header *record);

/* If this gives true, take every record that is waiting, and then call open_waits_report. `end_ns` is 0 until
 * the kernel has stopped following threads. Then the report ends every wait at that time. */
bool open_waits_copy_clocks(struct open_waits *waits, uint64_t end_ns);
void open_waits_report(struct open_waits *waits);
