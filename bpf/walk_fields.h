/* Reading members at offsets that are only known at run time. See bpf/walk_state.h. */
#pragma once

#include "bpf/mix.h"
#include "bpf/walk_state.h"

#define WALK_INLINE static inline __attribute__((always_inline))

typedef uint64_t __attribute__((may_alias)) any_u64;
typedef uint32_t __attribute__((may_alias)) any_u32;

/* `size` is the copy's, a power of two. The masks change no valid offset, and prove the bound. */
#define FIELD_U64(bytes, size, offset) (*(const any_u64 *)((bytes) + ((offset) & ((size)-8))))
#define FIELD_U32(bytes, size, offset) (*(const any_u32 *)((bytes) + ((offset) & ((size)-4))))
#define FIELD_WORD(bytes, size, offset) (*(any_u64 *)((bytes) + ((offset) & ((size)-8))))
#define FIELD_U8(bytes, size, offset) ((bytes)[(offset) & ((size)-1)])

#define STATE_U64(walk, member)                                                                              \
    FIELD_U64((walk)->state_bytes, LAYOUT_MAX_THREAD_READ, (walk)->target.layout.thread.member)
#define STATE_U32(walk, member)                                                                              \
    FIELD_U32((walk)->state_bytes, LAYOUT_MAX_THREAD_READ, (walk)->target.layout.thread.member)
#define CODE_U64(walk, member)                                                                               \
    FIELD_U64((walk)->code_bytes, LAYOUT_MAX_CODE_READ, (walk)->target.layout.code.member)
#define CODE_U32(walk, member)                                                                               \
    FIELD_U32((walk)->code_bytes, LAYOUT_MAX_CODE_READ, (walk)->target.layout.code.member)

WALK_INLINE bool is_present(uint32_t offset)
{
    return offset != LAYOUT_ABSENT;
}

/* Hides a value's origin, so that the compiler tests the very register that it then uses. */
WALK_INLINE uint64_t opaque(uint64_t value)
{
    __asm__ volatile("" : "+r"(value));
    return value;
}

WALK_INLINE uint64_t at_most(uint64_t value, uint64_t limit)
{
    value = opaque(value);
    return opaque(value > limit ? limit : value);
}

/* These two give 0 for what cannot be read. */
WALK_INLINE uint64_t read_u64(struct walk *walk, uint64_t address)
{
    return walk_read(walk, &walk->word, sizeof(uint64_t), address) ? walk->word : 0;
}

WALK_INLINE uint32_t read_u32(struct walk *walk, uint64_t address)
{
    return walk_read(walk, &walk->word, sizeof(uint32_t), address) ? (uint32_t)walk->word : 0;
}
