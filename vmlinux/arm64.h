/* The part of vmlinux/kernel.h that is for arm64. */
#pragma once

struct thread_struct {
    struct {
        unsigned long tp_value;
    } uw;
};

struct pt_regs {
    __u64 sp;
};

#define USER_REGISTERS_SIZE (34 * 8)
#define THREAD_POINTER thread.uw.tp_value
