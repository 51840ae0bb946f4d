#include "format/gzip.h"

#include <stdlib.h>
#include <zlib.h>

#include "base/alloc.h"

#define CHUNK_SIZE ((size_t)64 * 1024)

struct gzip_writer {
    z_stream stream;
    struct buffer *out;
};

struct gzip_writer *gzip_writer_create(struct buffer *out, struct error *error)
{
    struct gzip_writer *writer = xcalloc(1, sizeof(*writer));
    writer->out = out;
    int status = deflateInit2(&writer->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, 8,
                              Z_DEFAULT_STRATEGY);
    if (status == Z_OK)
        return writer;
    free(writer);
    fail(error, ERROR_FAILED, "cannot start compressing: %s", zError(status));
    return NULL;
}

static void compress_pending(struct gzip_writer *writer, struct buffer *pending, int flush)
{
    writer->stream.next_in = pending->data;
    writer->stream.avail_in = (uInt)pending->size;
    do {
        writer->stream.next_out = buffer_extend(writer->out, CHUNK_SIZE);
        writer->stream.avail_out = CHUNK_SIZE;
        deflate(&writer->stream, flush);
        writer->out->size -= writer->stream.avail_out;
    } while (writer->stream.avail_out == 0);
    buffer_clear(pending);
}

void gzip_writer_drain(struct gzip_writer *writer, struct buffer *pending)
{
    if (pending->size >= CHUNK_SIZE)
        compress_pending(writer, pending, Z_NO_FLUSH);
}

void gzip_writer_finish(struct gzip_writer *writer, struct buffer *pending)
{
    compress_pending(writer, pending, Z_FINISH);
    deflateEnd(&writer->stream);
    free(writer);
}
