/* The name of an asyncio task, as valid UTF-8. A sample and the task itself give the same text. */
#pragma once

#include "bpf/record.h"
#include "python/asyncio.h"

void task_add_name(struct heap *heap, const struct asyncio *asyncio, uint64_t task, struct buffer *out);
/* `records` is a FRAME_TASK and what follows it. */
void task_add_sampled_name(const struct frame_record *records, size_t count, struct buffer *out);
