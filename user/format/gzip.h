/* Compresses into a stream. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct gzip_writer;

/* Errors of the stream itself are left for its owner to find. */
struct gzip_writer *gzip_writer_create(FILE *out, struct error *error);
/* Compresses and empties `pending`, if enough has gathered there. */
void gzip_writer_drain(struct gzip_writer *writer, struct buffer *pending);
/* Compresses the rest, ends the stream, and frees the writer. */
void gzip_writer_finish(struct gzip_writer *writer, struct buffer *pending);
