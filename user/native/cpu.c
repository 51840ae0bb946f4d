#include "native/cpu.h"

#if defined(__x86_64__)

struct cpu_registers cpu_registers_from_kernel(const uint64_t *words)
{
    static const uint8_t places[CPU_REGISTER_COUNT] = {10, 12, 11, 5, 13, 14, 4, 19, 9,
                                                       8,  7,  6,  3, 2,  1,  0, 16};
    struct cpu_registers registers = {0};
    for (unsigned number = 0; number < CPU_REGISTER_COUNT; number++)
        cpu_set(&registers, number, words[places[number]]);
    return registers;
}

uint32_t cpu_signal_slot(unsigned number)
{
    static const uint8_t places[CPU_REGISTER_COUNT] = {13, 12, 14, 11, 9, 8, 10, 15, 0,
                                                       1,  2,  3,  4,  5, 6, 7,  16};
    const uint32_t context_in_ucontext = 40;
    return context_in_ucontext + 8 * places[number];
}

uint64_t cpu_code_address(uint64_t address)
{
    return address;
}

/* Of `call r/m64`, from its opcode on; or 0 if this is none. */
static size_t indirect_call_size(const uint8_t *code, size_t available)
{
    unsigned mode = code[1] >> 6, operation = code[1] >> 3 & 7, base = code[1] & 7;
    if (code[0] != 0xff || operation != 2)
        return 0;
    bool has_index = mode != 3 && base == 4;
    if (has_index && available > 2)
        base = code[2] & 7;
    size_t displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
    return 2 + has_index + displacement;
}

bool cpu_ends_in_call(const uint8_t code[CPU_CODE_WINDOW])
{
    const uint8_t *end = code + CPU_CODE_WINDOW;
    for (size_t size = 2; size <= 7; size++)
        if (indirect_call_size(end - size, size) == size)
            return true;
    return end[-5] == 0xe8;
}

bool cpu_starts_signal_return(const uint8_t code[CPU_CODE_WINDOW])
{
    static const uint8_t with_rax[] = {0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05};
    static const uint8_t with_eax[] = {0xb8, 15, 0, 0, 0, 0x0f, 0x05};
    return memcmp(code, with_rax, sizeof(with_rax)) == 0 || memcmp(code, with_eax, sizeof(with_eax)) == 0;
}

#else

struct cpu_registers cpu_registers_from_kernel(const uint64_t *words)
{
    struct cpu_registers registers = {0};
    for (unsigned number = 0; number < CPU_REGISTER_COUNT; number++)
        cpu_set(&registers, number, words[number]);
    return registers;
}

uint32_t cpu_signal_slot(unsigned number)
{
    const uint32_t siginfo_size = 128, context_in_ucontext = 176, fault_address_size = 8;
    return siginfo_size + context_in_ucontext + fault_address_size + 8 * number;
}

uint64_t cpu_code_address(uint64_t address)
{
    return address & ((UINT64_C(1) << 48) - 1);
}

bool cpu_ends_in_call(const uint8_t code[CPU_CODE_WINDOW])
{
    uint32_t instruction;
    memcpy(&instruction, code + CPU_CODE_WINDOW - sizeof(instruction), sizeof(instruction));
    bool is_bl = (instruction & 0xfc000000) == 0x94000000;
    bool is_blr = (instruction & 0xfefff000) == 0xd63f0000; /* with its authenticating forms */
    return is_bl || is_blr;
}

bool cpu_starts_signal_return(const uint8_t code[CPU_CODE_WINDOW])
{
    static const uint32_t instructions[] = {0xd2801168 /* mov x8, #139 */, 0xd4000001 /* svc #0 */};
    return memcmp(code, instructions, sizeof(instructions)) == 0;
}

#endif
