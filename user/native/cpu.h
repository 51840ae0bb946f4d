/* What unwinding needs to know of the CPU that pyebpf runs on. Registers go by their DWARF numbers. */
#pragma once

#include <elf.h>

#include "base/bytes.h"

#if defined(__x86_64__)
#define CPU_ELF_MACHINE EM_X86_64
#define CPU_HAS_LINK_REGISTER false
enum {
    CPU_SPARE = 3, /* rbx, from which the dynamic linker's resolver counts its frame */
    CPU_FP = 6,
    CPU_SP = 7,
    CPU_RETURN = 16,
    CPU_PC = 16,
    CPU_REGISTER_COUNT,
};
#elif defined(__aarch64__)
#define CPU_ELF_MACHINE EM_AARCH64
#define CPU_HAS_LINK_REGISTER true
enum {
    CPU_SPARE = 19,
    CPU_FP = 29,
    CPU_RETURN = 30,
    CPU_SP = 31,
    CPU_PC = 32,
    CPU_REGISTER_COUNT,
};
#else
#error "native frames need x86-64 or arm64"
#endif

/* No call instruction, and no signal trampoline, is longer. */
#define CPU_CODE_WINDOW 9

struct cpu_registers {
    uint64_t values[CPU_REGISTER_COUNT];
    uint64_t known; /* a bit for each */
};

static inline void cpu_set(struct cpu_registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= UINT64_C(1) << number;
}

static inline bool cpu_knows(const struct cpu_registers *registers, unsigned number)
{
    return registers->known >> number & 1;
}

/* From the start of the kernel's pt_regs, which ptrace gives too. */
struct cpu_registers cpu_registers_from_kernel(const uint64_t *words);
/* How far above the stack pointer a signal trampoline finds a register of the interrupted code. */
uint32_t cpu_signal_slot(unsigned number);
/* Without its pointer authentication code. */
uint64_t cpu_code_address(uint64_t address);

/* Whether `code` ends in a call. */
bool cpu_ends_in_call(const uint8_t code[CPU_CODE_WINDOW]);
/* Whether `code` starts with the rt_sigreturn system call. */
bool cpu_starts_signal_return(const uint8_t code[CPU_CODE_WINDOW]);
