#include "python/task_names.h"

#include <inttypes.h>

#include "base/text.h"

static void add_default_name(uint64_t number, struct buffer *out)
{
    buffer_printf(out, "Task-%" PRIu64, number);
}

void task_add_name(struct heap *heap, const struct asyncio *asyncio, uint64_t task, struct buffer *out)
{
    uint64_t name = heap_u64(heap, task, asyncio->anchors.name);
    if (object_kind(heap, name) == OBJECT_INT)
        add_default_name(object_int(heap, name), out);
    else
        object_add_text(heap, name, TASK_MAX_NAME / MAX(object_characters(heap, name).unit_size, 1), out);
}

void task_add_sampled_name(const struct frame_record *records, size_t count, struct buffer *out)
{
    uint32_t form = records[0].identity;
    if (count < 2 || form == 0 || form > TASK_NAME_NUMBER)
        return;
    if (form == TASK_NAME_NUMBER) {
        add_default_name(records[1].address, out);
        return;
    }
    size_t size = frame_value_of(&records[1]), copied = MIN(size, (count - 1) * sizeof(uint64_t));
    for (size_t at = 0; at < copied; at += form) {
        uint64_t rest = records[1 + at / sizeof(uint64_t)].address >> at % sizeof(uint64_t) * 8;
        text_add_character(out, (uint32_t)(rest & ((UINT64_C(1) << form * 8) - 1)));
    }
    if (copied < size)
        buffer_add_string(out, "...");
}
