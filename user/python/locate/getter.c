#include "python/locate/getter.h"

#include "base/cursor.h"

static bool skip(struct cursor *cursor, const char *instruction)
{
    return cursor_accept(cursor, bytes_of_string(instruction));
}

static uint64_t decode_x86_64(struct cursor *cursor, uint64_t address)
{
    skip(cursor, "\xf3\x0f\x1e\xfa");  /* endbr64 */
    skip(cursor, "\x55");              /* push %rbp */
    skip(cursor, "\x48\x89\xe5");      /* mov %rsp, %rbp */
    if (!skip(cursor, "\x48\x8b\x05")) /* mov DISTANCE(%rip), %rax */
        return 0;
    int64_t distance = (int32_t)cursor_u32(cursor);
    return address + cursor->offset + (uint64_t)distance;
}

/* adrp, perhaps add, then ldr into x0. */
static uint64_t decode_arm64(struct cursor *cursor, uint64_t address)
{
    uint32_t instruction = cursor_u32(cursor);
    if ((instruction & 0xfffff01f) == 0xd503201f) /* a hint, such as bti */
        instruction = cursor_u32(cursor);
    if ((instruction & 0x9f000000) != 0x90000000)
        return 0;
    uint64_t pages = ((instruction >> 5) & 0x7ffff) << 2 | ((instruction >> 29) & 3);
    uint64_t sign = 1U << 20;
    uint64_t variable = (((address + cursor->offset - 4) >> 12) + (pages ^ sign) - sign) << 12;

    instruction = cursor_u32(cursor);
    if ((instruction & 0xffc00000) == 0x91000000) {
        variable += (instruction >> 10) & 0xfff;
        instruction = cursor_u32(cursor);
    }
    if ((instruction & 0xffc0001f) != 0xf9400000)
        return 0;
    return variable + ((instruction >> 10) & 0xfff) * sizeof(uint64_t);
}

uint64_t getter_variable(enum image_cpu cpu, struct bytes code, uint64_t address)
{
    struct cursor cursor = cursor_at(code, 0);
    uint64_t variable = 0;
    if (cpu == IMAGE_CPU_X86_64)
        variable = decode_x86_64(&cursor, address);
    else if (cpu == IMAGE_CPU_ARM64)
        variable = decode_arm64(&cursor, address);
    return cursor.failed ? 0 : variable;
}
