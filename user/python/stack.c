#include "python/stack.h"

#include "bpf/native_record.h"

struct bytes stack_frames_of(const struct sample_record *sample, size_t size)
{
    if (size < sizeof(*sample) ||
        sample->frame_count > (size - sizeof(*sample)) / sizeof(struct frame_record))
        return bytes_of(NULL, 0);
    return bytes_of(sample + 1, sample->frame_count * sizeof(struct frame_record));
}

/* The C stack grows down. Before 3.10 nothing lies on it, and only the current state is known for sure. */
static bool is_inside(const struct stack_segment *a, const struct stack_segment *b)
{
    if (a->entry && b->entry)
        return a->entry < b->entry;
    return a->flags & SEGMENT_CURRENT && !(b->flags & SEGMENT_CURRENT);
}

static void insert_in_order(struct stack_segment *segments, size_t count, struct stack_segment segment)
{
    for (; count > 0 && is_inside(&segment, &segments[count - 1]); count--)
        segments[count] = segments[count - 1];
    segments[count] = segment;
}

static void separate_task(struct stack_segment *segment)
{
    for (; segment->count > 0 && frame_kind_of(&segment->frames[segment->count - 1]) >= FRAME_TASK;
         segment->count--)
        segment->task_count++;
    segment->task = segment->frames + segment->count;
    uint32_t left = segment->task_count ? frame_value_of(segment->task) : 0;
    for (const struct frame_record *frame = segment->frames; frame < segment->task && left > 0; frame++)
        if (frame_kind_of(frame) <= FRAME_GENERATOR_CODE && --left == 0)
            segment->task_root = frame;
}

size_t stack_split(struct bytes frames, struct stack_segment segments[STACK_MAX_SEGMENTS])
{
    const struct frame_record *records = (const void *)frames.data;
    size_t count = 0, first = 0;
    for (size_t at = 0; at < frames.size / sizeof(*records); at++) {
        const struct frame_record *end = &records[at];
        if (frame_kind_of(end) >= FRAME_LABEL)
            first = at + 1;
        if (frame_kind_of(end) != FRAME_SEGMENT_END)
            continue;
        if (count == STACK_MAX_SEGMENTS) {
            segments[count - 1].flags |= SEGMENT_TRUNCATED;
            break;
        }
        struct stack_segment segment = {.frames = records + first,
                                        .count = at - first,
                                        .entry = end->address,
                                        .interpreter = end->identity,
                                        .flags = frame_value_of(end)};
        separate_task(&segment);
        insert_in_order(segments, count++, segment);
        first = at + 1;
    }
    return count;
}

static void add_python_frames(struct buffer *joined, const struct sample_record *sample)
{
    const struct frame_record *frames = (const void *)(sample + 1);
    for (uint32_t i = 0; i < sample->frame_count; i++)
        if (frame_kind_of(&frames[i]) != FRAME_RUN_END)
            buffer_add(joined, &frames[i], sizeof(frames[i]));
}

struct sample_record *stack_join_gil_wait(struct buffer *joined, const struct sample_record *waiter,
                                          const struct sample_record *holder)
{
    const struct frame_record divider = {.address = holder ? holder->thread_id : 0,
                                         .identity = holder ? holder->tid : 0,
                                         .value = FRAME_KIND_BITS(FRAME_GIL_HOLDER)};
    buffer_clear(joined);
    buffer_add(joined, waiter, sizeof(*waiter));
    add_python_frames(joined, waiter);
    buffer_add(joined, &divider, sizeof(divider));
    bool has_native = holder && holder->flags & SAMPLE_HAS_NATIVE;
    if (has_native)
        buffer_add(joined, holder + 1, holder->frame_count * sizeof(divider));
    else if (holder)
        add_python_frames(joined, holder);
    else
        buffer_add(joined, &UNKNOWN_STACK, sizeof(struct frame_record));
    struct sample_record *sample = (void *)joined->data;
    sample->frame_count = (uint32_t)((joined->size - sizeof(*sample)) / sizeof(divider));
    sample->flags = SAMPLE_HAS_GIL_HOLDER | (waiter->flags & SAMPLE_HAS_LABELS) |
                    (holder ? holder->flags & (SAMPLE_IN_GC | SAMPLE_HAS_NATIVE) : 0);
    if (has_native) {
        const struct native_record *native =
            (const void *)((const struct frame_record *)(holder + 1) + holder->frame_count);
        buffer_add(joined, native, sizeof(*native) + native->stack_size);
    }
    return (void *)joined->data;
}
