/* What follows the frames of a sample that has SAMPLE_HAS_NATIVE: all that is needed to unwind it later. */
#pragma once

#include "bpf/types.h"

#define NATIVE_MAX_STACK (128 * 1024)
#define NATIVE_MAX_KERNEL_FRAMES 64
/* The kernel's pt_regs starts with the user's registers: 21 words on x86-64, 34 on arm64. */
#define NATIVE_REGISTER_WORDS 34

enum native_flag {
    NATIVE_HAS_REGISTERS = 1 << 0,
    NATIVE_HAS_POSITION = 1 << 1, /* in place of those, just two: the stack pointer, then the instruction's */
    NATIVE_STACK_CUT = 1 << 2,    /* the stack goes on beyond the copy */
    NATIVE_KERNEL_NAMES = 1 << 3, /* the kernel frames are hashes of names: /proc gives no addresses */
};

/* Followed by `stack_size` bytes of the user's stack, from the stack pointer up. Absent pages are zeros. */
struct native_record {
    uint32_t flags;
    uint32_t stack_size;
    uint32_t kernel_count;
    uint32_t code_pages; /* that the process has mapped: it changes when a library comes or goes */
    uint64_t registers[NATIVE_REGISTER_WORDS];
    uint64_t kernel_frames[NATIVE_MAX_KERNEL_FRAMES]; /* leaf first */
};
