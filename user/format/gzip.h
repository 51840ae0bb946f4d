/* Compresses into gzip, a piece at a time. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Asks zlib for a gzip header and trailer. */
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

struct gzip_writer;

/* What it compresses is added to `out`, which the caller may empty at any time. */
struct gzip_writer *gzip_writer_create(struct buffer *out, struct error *error);
/* Compresses and empties `pending`, if enough has gathered there. */
void gzip_writer_drain(struct gzip_writer *writer, struct buffer *pending);
/* Compresses the rest, ends the stream, and frees the writer. */
void gzip_writer_finish(struct gzip_writer *writer, struct buffer *pending);
