#include "base/cursor.h"

struct cursor cursor_at(struct bytes bytes, uint64_t offset)
{
    return (struct cursor){.bytes = bytes, .offset = MIN(offset, bytes.size), .failed = offset > bytes.size};
}

size_t cursor_remaining(const struct cursor *cursor)
{
    return cursor->failed ? 0 : cursor->bytes.size - cursor->offset;
}

struct bytes cursor_take(struct cursor *cursor, uint64_t size)
{
    if (size > cursor_remaining(cursor))
        cursor->failed = true;
    if (cursor->failed || size == 0)
        return bytes_of_string("");
    cursor->offset += size;
    return bytes_of(cursor->bytes.data + cursor->offset - size, size);
}

bool cursor_accept(struct cursor *cursor, struct bytes expected)
{
    struct cursor ahead = *cursor;
    if (!bytes_equal(cursor_take(&ahead, expected.size), expected))
        return false;
    *cursor = ahead;
    return true;
}

struct bytes cursor_string(struct cursor *cursor)
{
    size_t size = 0;
    while (size < cursor_remaining(cursor) && cursor->bytes.data[cursor->offset + size])
        size++;
    struct bytes text = cursor_take(cursor, size + 1);
    return bytes_of(text.data, cursor->failed ? 0 : size);
}

static uint64_t little_endian(struct cursor *cursor, size_t size)
{
    struct bytes bytes = cursor_take(cursor, size);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.size; i++)
        value |= (uint64_t)bytes.data[i] << (8 * i);
    return value;
}

uint8_t cursor_u8(struct cursor *cursor)
{
    return (uint8_t)little_endian(cursor, 1);
}

uint16_t cursor_u16(struct cursor *cursor)
{
    return (uint16_t)little_endian(cursor, 2);
}

uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)little_endian(cursor, 4);
}

uint64_t cursor_u64(struct cursor *cursor)
{
    return little_endian(cursor, 8);
}

uint64_t cursor_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return cursor->failed ? 0 : value;
    }
    cursor->failed = true;
    return 0;
}
