/* Calls down through frames of several shapes, and then prints its pc, sp and frame pointer, the addresses of
 * two variables that stand for entry frames, and 1 KiB of its stack: all as if it were at LOADED_AT. */
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "addresses.h"

#define STACK_AT 0x7000
#define KEPT __attribute__((noinline, disable_tail_calls))

extern const char __ehdr_start[];
static volatile uintptr_t anchors[2];

KEPT static int print_caller(void)
{
    uintptr_t *frame = __builtin_frame_address(0);
    uintptr_t words[5 + 128] = {frame[1], (uintptr_t)(frame + 2), frame[0], anchors[0], anchors[1]};
    memcpy(words + 5, frame + 2, 1024);
    for (size_t i = 0; i < 5 + 128; i++) {
        uintptr_t in_program = words[i] - (uintptr_t)__ehdr_start, on_stack = words[i] - (uintptr_t)frame;
        words[i] = in_program < 0x10000 ? LOADED_AT + in_program : on_stack < 1024 ? STACK_AT + on_stack : 0;
    }
    return write(1, words, sizeof(words)) < 0;
}

__attribute__((always_inline)) static inline int inlined(void)
{
    return print_caller() + 1;
}

KEPT int __pyx_pw_4seed_1realigned(int size);

KEPT int _PyEval_EvalFrameDefault(int depth)
{
    volatile uintptr_t entry = anchors[1];
    anchors[depth] = (uintptr_t)&entry;
    return depth ? __pyx_pw_4seed_1realigned(depth) : inlined();
}

KEPT int __pyx_pw_4seed_1realigned(int size)
{
    _Alignas(64) volatile char aligned = 0;
    volatile char *grown = __builtin_alloca(size);
    *grown = aligned;
    return _PyEval_EvalFrameDefault(*grown);
}

/* Never called. It has the rules that compilers do not write: those of a signal's return and of a PLT. */
__asm__(".text\n"
        "by_hand: .cfi_startproc\n .cfi_signal_frame\n"
        ".cfi_escape 0x0f, 3, 0x77, 16, 0x06\n .cfi_escape 0x10, 16, 2, 0x77, 8\n .fill 8\n"
        ".cfi_remember_state\n .cfi_register 6, 3\n .cfi_same_value 3\n .fill 8\n .cfi_restore_state\n"
        ".cfi_escape 0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22\n .fill 16\n"
        ".cfi_escape 0x0f, 5, 0x77, 16, 0x06, 0x23, 8\n .fill 8\n .cfi_endproc\n");

int main(int argc, char **argv)
{
    (void)argv;
    return _PyEval_EvalFrameDefault(argc) != 1;
}
