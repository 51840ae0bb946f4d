/* The part of vmlinux/kernel.h that is for arm64. */
#pragma once

struct thread_struct {
    struct {
        unsigned long tp_value;
    } uw;
};

struct pt_regs {
    __u64 sp;
    __u64 orig_x0;
    __s32 syscallno;
};

#define USER_REGISTERS_SIZE (34 * 8)
#define THREAD_POINTER thread.uw.tp_value
#define SYSTEM_CALL syscallno
#define FIRST_ARGUMENT orig_x0
#define SYSTEM_CALL_FUTEX 98
