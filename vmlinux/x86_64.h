/* The part of vmlinux/kernel.h that is for x86-64. */
#pragma once

struct thread_struct {
    unsigned long fsbase;
};

struct pt_regs {
    unsigned long sp;
};

#define USER_REGISTERS_SIZE (21 * 8)
#define THREAD_POINTER thread.fsbase
