#include "backend/bpf/stack_tops.h"

#include <stdlib.h>

#include "base/alloc.h"

/* A CPU's last sample lies at the end of its room, so that the root stays in place. */
#define ROOM (sizeof(struct sample_record) + SAMPLE_MAX_FRAMES * sizeof(struct frame_record))

void stack_tops_free(struct stack_tops *tops)
{
    for (size_t cpu = 0; cpu < tops->of_cpu.count; cpu++)
        free(*(uint8_t **)vector_at(&tops->of_cpu, cpu));
    vector_free(&tops->of_cpu);
}

static uint8_t *room_of(struct stack_tops *tops, uint32_t cpu)
{
    tops->of_cpu.item_size = sizeof(uint8_t *);
    while (tops->of_cpu.count <= cpu)
        vector_push(&tops->of_cpu);
    uint8_t **room = vector_at(&tops->of_cpu, cpu);
    if (!*room)
        *room = xcalloc(1, ROOM);
    return *room;
}

struct bytes stack_tops_complete(struct stack_tops *tops, struct bytes record)
{
    size_t top_size = record.size - sizeof(struct stack_top_end);
    const struct stack_top_end *end = (const void *)(record.data + top_size);
    size_t size = top_size + (end->shared_count + 1) * sizeof(end->last);
    uint8_t *room_end = room_of(tops, end->cpu) + ROOM;
    memcpy(room_end - sizeof(end->last), &end->last, sizeof(end->last));
    struct sample_record *sample = memcpy(room_end - size, record.data, top_size);
    sample->header.kind = RECORD_SAMPLE;
    return bytes_of(sample, size);
}
