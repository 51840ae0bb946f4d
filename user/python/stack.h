/* Puts the parts of a raw sample in order. */
#pragma once

#include "base/buffer.h"
#include "bpf/record.h"

/* More interpreters than this on one thread are cut off as a truncated root. */
#define STACK_MAX_SEGMENTS 64

/* The frames that one thread has in one interpreter, leaf first. */
struct stack_segment {
    const struct frame_record *frames;
    size_t count;
    const struct frame_record *task;      /* a FRAME_TASK and its name; see python/task_names.h */
    size_t task_count;                    /* 0 if the thread was running none */
    const struct frame_record *task_root; /* that task's outermost frame; or NULL */
    uint64_t entry;
    uint32_t interpreter;
    uint32_t flags; /* enum segment_flag */
};

/* The frames of a sample_record of `size` bytes, or none if it is malformed. */
struct bytes stack_frames_of(const struct sample_record *sample, size_t size);

/* Splits those frames, and gives the number of segments: the innermost first, then the one that called it. */
size_t stack_split(struct bytes frames, struct stack_segment segments[STACK_MAX_SEGMENTS]);

/* Replaces `joined` with a gil-wait sample: the waiter's, with the holder's frames added. Both are whole.
 * A NULL `holder` shows as unknown. The result is valid until the buffer changes. */
struct sample_record *stack_join_gil_wait(struct buffer *joined, const struct sample_record *waiter,
                                          const struct sample_record *holder);
