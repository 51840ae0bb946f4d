/* Reads a range of an image or a process piece by piece, in fixed memory and up to a limit.
 *
 *     for (sweep_start(&sweep, ...); sweep_next(&sweep);)
 */
#pragma once

#include "os/process.h"

#define SWEEP_STEP (32U << 10)
/* Whatever starts in a piece and is no longer than this can be seen whole. */
#define SWEEP_OVERLAP 512U

struct sweep {
    uint64_t address;   /* of the piece; a multiple of 8 */
    size_t size;        /* of the piece */
    struct bytes bytes; /* the piece, and the overlap with the next */

    struct image_memory source;
    uint64_t next;
    uint64_t end;
    uint64_t gap_start; /* the middle of a range that is over the limit */
    uint64_t gap_end;
    uint64_t words[(SWEEP_STEP + SWEEP_OVERLAP) / sizeof(uint64_t)]; /* what `bytes` points to */
};

struct image_memory sweep_source_image(struct image *image);

/* Takes what it will read out of `*budget`. Of a longer range it reads both ends, since a linker puts a
 * library's share of a section before or after that of a large program. */
void sweep_start(struct sweep *sweep, struct image_memory source, struct image_range range, uint64_t *budget);
/* Pieces that cannot be read are passed over. */
bool sweep_next(struct sweep *sweep);
/* Moves `*offset` on to the next place in the piece where `text`, of 1 to 255 bytes, starts. */
bool sweep_find(const struct sweep *sweep, struct bytes text, size_t *offset);

static inline struct bytes sweep_bytes_from(const struct sweep *sweep, size_t offset)
{
    return bytes_of(sweep->bytes.data + offset, sweep->bytes.size - offset);
}
