/* The part of vmlinux/kernel.h that is for x86-64. */
#pragma once

struct thread_struct {
    unsigned long fsbase;
};

struct pt_regs {
    unsigned long di;
    unsigned long orig_ax;
    unsigned long sp;
};

#define USER_REGISTERS_SIZE (21 * 8)
#define THREAD_POINTER thread.fsbase
#define SYSTEM_CALL orig_ax
#define FIRST_ARGUMENT di
#define SYSTEM_CALL_FUTEX 202
