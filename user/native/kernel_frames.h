/* Names the frames of kernel stacks. */
#pragma once

#include "base/log.h"
#include "base/vector.h"
#include "bpf/native_record.h"
#include "profile/profile.h"

struct kernel_frames;

/* If the kernel hides its symbols, says so, and every stack is then the one frame [kernel].
 * `names` must outlive the result. */
struct kernel_frames *kernel_frames_create(struct profile *names, const struct log *log);
void kernel_frames_destroy(struct kernel_frames *kernel);
/* Replaces the uint32_t items of `ids` with frames of `names`, leaf first, without those of the sampling. */
void kernel_frames_name(struct kernel_frames *kernel, const struct native_record *record, struct vector *ids);
