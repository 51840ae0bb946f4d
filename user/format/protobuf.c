#include "format/protobuf.h"

#define LONGEST_VARINT 10

static size_t encode_varint(uint8_t *bytes, uint64_t value)
{
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    return size;
}

void protobuf_add_varint(struct buffer *out, uint64_t value)
{
    size_t size = encode_varint(buffer_extend(out, LONGEST_VARINT), value);
    out->size -= LONGEST_VARINT - size;
}

static void add_tag(struct buffer *out, uint32_t field, enum protobuf_wire_type type)
{
    protobuf_add_varint(out, (uint64_t)field << 3 | type);
}

void protobuf_add_number(struct buffer *out, uint32_t field, uint64_t value)
{
    if (!value)
        return;
    add_tag(out, field, PROTOBUF_VARINT);
    protobuf_add_varint(out, value);
}

void protobuf_add_fixed64(struct buffer *out, uint32_t field, uint64_t value)
{
    add_tag(out, field, PROTOBUF_FIXED64);
    for (int shift = 0; shift < 64; shift += 8)
        buffer_add_byte(out, (uint8_t)(value >> shift));
}

void protobuf_add_bytes(struct buffer *out, uint32_t field, struct bytes value)
{
    add_tag(out, field, PROTOBUF_BYTES);
    protobuf_add_varint(out, value.size);
    buffer_add(out, value.data, value.size);
}

/* Leaves one byte for the size, which is enough for most messages. */
size_t protobuf_open(struct buffer *out, uint32_t field)
{
    add_tag(out, field, PROTOBUF_BYTES);
    buffer_add_byte(out, 0);
    return out->size;
}

void protobuf_close(struct buffer *out, size_t opened)
{
    uint8_t prefix[LONGEST_VARINT];
    size_t size = out->size - opened, prefix_size = encode_varint(prefix, size);
    if (prefix_size > 1) {
        buffer_extend(out, prefix_size - 1);
        memmove(out->data + opened + prefix_size - 1, out->data + opened, size);
    }
    memcpy(out->data + opened - 1, prefix, prefix_size);
}

bool protobuf_next(struct cursor *message, struct protobuf_field *field)
{
    if (message->failed || cursor_remaining(message) == 0)
        return false;
    uint64_t tag = cursor_varint(message);
    *field = (struct protobuf_field){.number = tag >> 3, .type = tag & 7};
    if (field->type == PROTOBUF_VARINT)
        field->value = cursor_varint(message);
    else if (field->type == PROTOBUF_FIXED64)
        field->value = cursor_u64(message);
    else if (field->type == PROTOBUF_FIXED32)
        field->value = cursor_u32(message);
    else if (field->type == PROTOBUF_BYTES)
        field->bytes = cursor_take(message, cursor_varint(message));
    else
        message->failed = true;
    message->failed |= field->number == 0;
    return !message->failed;
}
