/* The protobuf wire format. `field` is a field's number in its message. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum protobuf_wire_type {
    PROTOBUF_VARINT = 0,
    PROTOBUF_FIXED64 = 1,
    PROTOBUF_BYTES = 2,
    PROTOBUF_FIXED32 = 5,
};

/* With no tag: an item of a packed field. */
void protobuf_add_varint(struct buffer *out, uint64_t value);

/* Any integer type but sint and fixed. Zero is the default, so it is left out. */
void protobuf_add_number(struct buffer *out, uint32_t field, uint64_t value);
void protobuf_add_fixed64(struct buffer *out, uint32_t field, uint64_t value);
/* Bytes or a string. Written even if empty, as a repeated field needs. */
void protobuf_add_bytes(struct buffer *out, uint32_t field, struct bytes value);

/* A nested message or a packed field: open it, add its contents, and close it with what opening returned. */
size_t protobuf_open(struct buffer *out, uint32_t field);
void protobuf_close(struct buffer *out, size_t opened);

struct protobuf_field {
    uint64_t number;
    enum protobuf_wire_type type;
    uint64_t value;     /* 0 for PROTOBUF_BYTES */
    struct bytes bytes; /* empty for the others */
};

/* False at the end of the message, and at damage, which also sets the cursor's `failed`. */
bool protobuf_next(struct cursor *message, struct protobuf_field *field);
