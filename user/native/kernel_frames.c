#include "native/kernel_frames.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "native/demangle.h"
#include "native/kernel_symbols.h"

struct named_address {
    uint32_t frame;
    bool is_tracing;
};

struct kernel_frames {
    struct profile *names;
    struct kernel_symbols symbols;
    bool is_hidden;
    struct map named; /* from an address, or a name's hash, to struct named_address */
};

struct kernel_frames *kernel_frames_create(struct profile *names, const struct log *log)
{
    struct kernel_frames *kernel = xcalloc(1, sizeof(*kernel));
    *kernel = (struct kernel_frames){.names = names, .named = MAP_OF(uint64_t, struct named_address)};
    FILE *list = fopen("/proc/kallsyms", "re");
    kernel->is_hidden = !list || !kernel_symbols_read(&kernel->symbols, list);
    if (list)
        fclose(list);
    if (kernel->is_hidden)
        log_notice(log, "the kernel hides its symbols, so its frames show as [kernel]: naming them needs "
                        "CAP_SYSLOG, and kernel.kptr_restrict below 2");
    return kernel;
}

void kernel_frames_destroy(struct kernel_frames *kernel)
{
    if (!kernel)
        return;
    kernel_symbols_free(&kernel->symbols);
    map_free(&kernel->named);
    free(kernel);
}

/* A stack taken at a context switch starts with the calls that led to pyebpf's program. */
static bool is_tracing(const char *name)
{
    static const char *const prefixes[] = {"bpf_prog_", "bpf_trace_run", "__bpf_trace_", "__traceiter_",
                                           "bpf_get_stack"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(name, prefixes[i]))
            return true;
    return false;
}

static struct named_address name_address(struct kernel_frames *kernel, uint64_t address)
{
    struct kernel_function function = {.name = "[kernel]", .module = ""};
    bool is_named = kernel_symbols_find(&kernel->symbols, address, &function);
    struct buffer name = {0};
    demangle(&name, function.name);
    struct profile_frame frame = {.kind = PROFILE_FRAME_KERNEL,
                                  .name = profile_add_string(kernel->names, buffer_bytes(&name))};
    if (is_named)
        frame.file = frame.short_file = frame.library =
            profile_add_string(kernel->names, bytes_of_string(*function.module ? function.module : "kernel"));
    buffer_free(&name);
    return (struct named_address){profile_add_frame(kernel->names, &frame), is_tracing(function.name)};
}

void kernel_frames_name(struct kernel_frames *kernel, const struct native_record *record, struct vector *ids)
{
    bool has_names = record->flags & NATIVE_KERNEL_NAMES;
    size_t count = MIN(record->kernel_count, kernel->is_hidden ? 1 : NATIVE_MAX_KERNEL_FRAMES);
    ids->count = 0;
    for (size_t i = 0; i < count; i++) {
        /* A return address may be past its function's end. */
        uint64_t key = record->kernel_frames[i] - (i > 0 && !has_names);
        bool is_new;
        struct named_address *named = map_insert(&kernel->named, &key, &is_new);
        if (is_new)
            *named = name_address(kernel, has_names ? kernel_symbols_address_of(&kernel->symbols, key) : key);
        if (named->is_tracing)
            ids->count = 0;
        else
            *(uint32_t *)vector_push(ids) = named->frame;
    }
}
