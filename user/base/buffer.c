#include "base/buffer.h"

#include <stdlib.h>

#include "base/alloc.h"

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_trim(struct buffer *buffer)
{
    buffer->capacity = buffer->size + 1;
    buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
}

/* Always leaves one spare byte, for a terminating zero. */
uint8_t *buffer_extend(struct buffer *buffer, size_t size)
{
    if (size >= buffer->capacity - buffer->size) {
        buffer->capacity = MAX(buffer->size + size + 1, MAX(buffer->capacity * 2, 32));
        buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
    }
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
    if (size)
        memcpy(buffer_extend(buffer, size), data, size);
}

void buffer_add_byte(struct buffer *buffer, uint8_t byte)
{
    *buffer_extend(buffer, 1) = byte;
}

void buffer_add_string(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    char short_text[256];
    va_list again;
    va_copy(again, arguments);
    int size = vsnprintf(short_text, sizeof(short_text), format, again);
    va_end(again);
    if (size >= (int)sizeof(short_text))
        vsnprintf((char *)buffer_extend(buffer, (size_t)size), (size_t)size + 1, format, arguments);
    else if (size > 0)
        buffer_add(buffer, short_text, (size_t)size);
}

const char *buffer_string(struct buffer *buffer)
{
    *buffer_extend(buffer, 0) = '\0';
    return (const char *)buffer->data;
}

char *buffer_release(struct buffer *buffer)
{
    buffer_string(buffer);
    char *text = (char *)buffer->data;
    *buffer = (struct buffer){0};
    return text;
}
