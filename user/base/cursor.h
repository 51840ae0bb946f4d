/* Bounds-checked reading of untrusted bytes.
 *
 * A read past the end returns zeros and sets `failed`, which stays set: read a whole record, then check once.
 */
#pragma once

#include "base/bytes.h"

struct cursor {
    struct bytes bytes;
    size_t offset;
    bool failed;
};

struct cursor cursor_at(struct bytes bytes, uint64_t offset);
size_t cursor_remaining(const struct cursor *cursor);
/* The next `size` bytes, or none. */
struct bytes cursor_take(struct cursor *cursor, uint64_t size);
/* Moves past `expected` if that comes next. Otherwise it neither moves nor fails. */
bool cursor_accept(struct cursor *cursor, struct bytes expected);
/* Up to the next zero byte, which is skipped. The result's data is a C string. */
struct bytes cursor_string(struct cursor *cursor);

/* Little-endian. */
uint8_t cursor_u8(struct cursor *cursor);
uint16_t cursor_u16(struct cursor *cursor);
uint32_t cursor_u32(struct cursor *cursor);
uint64_t cursor_u64(struct cursor *cursor);
/* Unsigned LEB128, which is also protobuf's varint. */
uint64_t cursor_varint(struct cursor *cursor);
