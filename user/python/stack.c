#include "python/stack.h"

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

size_t stack_split(struct bytes frames, struct stack_segment segments[STACK_MAX_SEGMENTS])
{
    const struct frame_record *records = (const void *)frames.data;
    size_t count = 0, first = 0;
    for (size_t at = 0; at < frames.size / sizeof(*records); at++) {
        const struct frame_record *end = &records[at];
        if (frame_kind_of(end) != FRAME_SEGMENT_END)
            continue;
        if (count == STACK_MAX_SEGMENTS) {
            segments[count - 1].flags |= SEGMENT_TRUNCATED;
            break;
        }
        size_t task = at;
        while (task > first && frame_kind_of(&records[task - 1]) >= FRAME_TASK)
            task--;
        struct stack_segment segment = {records + first, task - first,  records + task,     at - task,
                                        end->address,    end->identity, frame_value_of(end)};
        insert_in_order(segments, count++, segment);
        first = at + 1;
    }
    return count;
}
