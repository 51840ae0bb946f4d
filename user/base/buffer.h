/* A growing run of bytes. `{0}` is an empty buffer. */
#pragma once

#include <stdarg.h>

#include "base/bytes.h"

struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

void buffer_free(struct buffer *buffer);
/* Gives back the room that it does not use. */
void buffer_trim(struct buffer *buffer);

/* Adds `size` uninitialised bytes and returns them. Valid until the buffer next grows. */
uint8_t *buffer_extend(struct buffer *buffer, size_t size);
void buffer_add(struct buffer *buffer, const void *data, size_t size);
void buffer_add_byte(struct buffer *buffer, uint8_t byte);
void buffer_add_string(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

/* The contents followed by a zero byte. Valid until the buffer next changes. */
const char *buffer_string(struct buffer *buffer);
/* The same, but the caller frees it and the buffer is left empty. */
char *buffer_release(struct buffer *buffer);

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return bytes_of(buffer->data, buffer->size);
}

static inline void buffer_clear(struct buffer *buffer)
{
    buffer->size = 0;
}
