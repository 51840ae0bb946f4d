#include "python/locate/sweep.h"

static bool read_image(void *image, uint64_t address, void *data, size_t size)
{
    return image_read(image, address, data, size);
}

struct image_memory sweep_source_image(struct image *image)
{
    return (struct image_memory){read_image, image};
}

void sweep_start(struct sweep *sweep, struct image_memory source, struct image_range range, uint64_t *budget)
{
    uint64_t size = MIN(range.size, UINT64_MAX - range.address);
    uint64_t padding = MIN(-range.address % sizeof(uint64_t), size);
    size -= padding;
    uint64_t allowed = MIN(size, *budget);
    *budget -= allowed;

    sweep->source = source;
    sweep->next = range.address + padding;
    sweep->end = sweep->next + size;
    sweep->gap_start = sweep->next + allowed / 2 / SWEEP_STEP * SWEEP_STEP;
    sweep->gap_end = allowed ? sweep->gap_start + (size - allowed) / SWEEP_STEP * SWEEP_STEP : sweep->end;
}

bool sweep_next(struct sweep *sweep)
{
    for (;;) {
        if (sweep->next == sweep->gap_start)
            sweep->next = sweep->gap_end;
        uint64_t left = sweep->end - sweep->next;
        if (left == 0)
            return false;
        sweep->address = sweep->next;
        sweep->size = MIN(left, SWEEP_STEP);
        sweep->bytes = bytes_of(sweep->words, MIN(left, sizeof(sweep->words)));
        sweep->next += sweep->size;
        if (sweep->source.read(sweep->source.context, sweep->address, sweep->words, sweep->bytes.size))
            return true;
    }
}

/* Horspool's search: the last byte under the text says how far it can move on. */
bool sweep_find(const struct sweep *sweep, struct bytes text, size_t *offset)
{
    size_t last = text.size - 1;
    uint8_t step[UINT8_MAX + 1];
    memset(step, (int)text.size, sizeof(step));
    for (size_t i = 0; i < last; i++)
        step[text.data[i]] = (uint8_t)(last - i);

    const uint8_t *data = sweep->bytes.data;
    for (size_t at = *offset; at < sweep->size && at + last < sweep->bytes.size;
         at += step[data[at + last]]) {
        if (data[at + last] == text.data[last] && memcmp(data + at, text.data, last) == 0) {
            *offset = at;
            return true;
        }
    }
    return false;
}
