/* Adds to a sample what userspace needs for its native and kernel frames: see bpf/native_record.h.
 *
 * The stack is copied and not unwound. That takes a few large reads and no tables in the kernel, and a
 * library that was loaded a moment ago is no different from any other. */
#pragma once

#include "bpf/current_thread.h"

/* An address further above the stack pointer than this is not the top of its stack. */
#define LARGEST_STACK (64 << 20)

static __always_inline struct native_record *native_record_of(struct walk *walk)
{
    return (void *)walk->frames +
           at_most(walk->sample.frame_count, SAMPLE_MAX_FRAMES) * sizeof(walk->frames[0]);
}

/* Copies up to the end of one page, or of the stack. False when there is no more to copy. `top` may be 0. */
__noinline int copy_stack_page(walk_ref ref, uint64_t stack_pointer, uint64_t top)
{
    struct walk *walk = walk_of(ref);
    if (!walk)
        return false;
    struct native_record *record = native_record_of(walk);
    uint64_t address = stack_pointer + record->stack_size;
    uint64_t size = WALK_PAGE_SIZE - address % WALK_PAGE_SIZE;
    if (top && size > top - address)
        size = top - address;
    uint64_t offset = opaque(walk->sample.frame_count * sizeof(walk->frames[0]) + record->stack_size);
    if (offset + size > sizeof(walk->frames)) {
        record->flags |= NATIVE_STACK_CUT;
        return false;
    }
    void *to = (void *)walk->frames + sizeof(*record) + at_most(offset, sizeof(walk->frames));
    /* Below a known top, a page that is absent is an untouched part of a large frame. */
    if (!walk_read(walk, to, at_most(size, WALK_PAGE_SIZE), address) && !top)
        return false;
    record->stack_size += size;
    return address + size != top;
}

__noinline int copy_user_stack(walk_ref ref)
{
    struct walk *walk = walk_of(ref);
    if (!walk)
        return 0;
    struct native_record *record = native_record_of(walk);
    struct pt_regs *registers = user_registers();
    struct mm_struct *memory = BPF_CORE_READ(current_task(), mm);
    if (!memory || bpf_probe_read_kernel(record->registers, USER_REGISTERS_SIZE, registers) != 0)
        return 0;
    record->flags = NATIVE_HAS_REGISTERS;
    record->code_pages = BPF_CORE_READ(memory, exec_vm);

    /* Every C library puts a new thread's stack just below its thread pointer. */
    uint64_t stack_pointer = BPF_CORE_READ(registers, sp);
    uint64_t top =
        walk->thread_pointer > stack_pointer ? walk->thread_pointer : BPF_CORE_READ(memory, start_stack);
    if (top - stack_pointer > LARGEST_STACK)
        top = 0;
    for (int page = 0; page < NATIVE_MAX_STACK / WALK_PAGE_SIZE; page++)
        if (!copy_stack_page(ref, stack_pointer, top))
            return 0;
    record->flags |= NATIVE_STACK_CUT;
    return 0;
}

/* For the current thread, after its walk. With --native, a thread that has no Python frames gets a sample. */
static __always_inline enum walk_result add_native(void *context, walk_ref ref, struct walk *walk,
                                                   enum walk_result result)
{
    if (!settings.native && !settings.kernel)
        return result;
    if (result != WALK_DONE && (result != WALK_NO_FRAMES || !settings.native))
        return result;
    struct native_record *record = native_record_of(walk);
    record->flags = record->stack_size = record->kernel_count = 0;
    if (settings.kernel) {
        long size = bpf_get_stack(context, record->kernel_frames, sizeof(record->kernel_frames), 0);
        record->kernel_count = size > 0 ? (uint64_t)size / sizeof(record->kernel_frames[0]) : 0;
    }
    if (settings.native)
        copy_user_stack(ref);
    walk->native_size = sizeof(*record) + record->stack_size;
    walk->sample.flags |= SAMPLE_HAS_NATIVE;
    return WALK_DONE;
}
