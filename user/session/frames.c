#include "session/frames.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "python/filename.h"
#include "python/walker.h"
#include "session/stack_cache.h"

#define MOST_PATH_BYTES ((size_t)8 << 20)

struct frame_namer {
    struct sources *sources;
    struct walker *walker;
    struct target *target;       /* the one that the walker is reading */
    uint32_t read_identity;      /* of the code that it last read */
    struct intern_table paths;   /* a container's id, a zero byte, and a path in it */
    struct vector short_offsets; /* for each of those, where its short form starts */
    struct buffer key;
};

static bool read_target(void *context, uint64_t address, void *data, size_t size)
{
    struct frame_namer *namer = context;
    return process_read(namer->target->process, address, data, size);
}

static void keep_code(void *context, const struct code_record *record, size_t size)
{
    struct frame_namer *namer = context;
    struct target *target = namer->target;
    namer->read_identity = record->identity;
    struct frame_record same = {.address = record->address, .identity = record->identity};
    if (!code_table_find(&target->codes, &same))
        code_table_add(&target->codes, record, size, &target->runtime->layout, target->process);
}

struct frame_namer *frame_namer_create(struct sources *sources)
{
    struct frame_namer *namer = xcalloc(1, sizeof(*namer));
    namer->sources = sources;
    namer->walker =
        walker_create((struct walker_hooks){.read = read_target, .describe = keep_code, .context = namer});
    namer->short_offsets = VECTOR_OF(size_t);
    return namer;
}

void frame_namer_destroy(struct frame_namer *namer)
{
    if (!namer)
        return;
    walker_destroy(namer->walker);
    intern_free(&namer->paths);
    vector_free(&namer->short_offsets);
    buffer_free(&namer->key);
    free(namer);
}

/* The kernel cannot take a page fault, but this read can, and it leaves the pages in for the next sample.
 * Where the kernel got an identity, it must still hold. */
static const struct code *read_code(struct frame_namer *namer, struct target *target, struct frame_record raw)
{
    if (target->codes.memory > MOST_CODE_BYTES || !target_process(target, NULL))
        return NULL;
    namer->target = target;
    walker_select(namer->walker, target->runtime, (struct record_header){0}, 0);
    if (!walker_describe_code(namer->walker, raw.address, raw.identity))
        return NULL;
    if (!raw.identity)
        raw.identity = namer->read_identity;
    return code_table_find(&target->codes, &raw);
}

static const char *shorten(struct frame_namer *namer, struct target *target, const char *path)
{
    if (namer->paths.memory > MOST_PATH_BYTES) {
        intern_free(&namer->paths);
        vector_free(&namer->short_offsets);
    }
    buffer_clear(&namer->key);
    buffer_printf(&namer->key, "%s%c%s", target->names.container, 0, path);
    uint32_t id = intern_add(&namer->paths, buffer_bytes(&namer->key));
    if (id == namer->short_offsets.count) {
        struct process *process = target_process(target, NULL);
        if (namer->sources && process)
            sources_read(namer->sources, process, path);
        const char *suffix = filename_shorten(path, process && !process_has_exited(process) ? process : NULL);
        *(size_t *)vector_push(&namer->short_offsets) = (size_t)(suffix - path);
    }
    return path + *(size_t *)vector_at(&namer->short_offsets, id);
}

bool frame_namer_name(struct frame_namer *namer, struct target *target, const struct frame_record *raw,
                      struct profile *profile, uint32_t *id)
{
    const struct code *code = code_table_find(&target->codes, raw);
    if (!code)
        code = read_code(namer, target, *raw);
    if (!code)
        return false;
    *id = HIDDEN_FRAME;
    if (!code_frame_is_visible(code, raw))
        return true;
    struct profile_frame frame = {
        .kind = PROFILE_FRAME_PYTHON,
        .name = profile_add_string(profile, bytes_of_string(code->name)),
        .file = profile_add_string(profile, bytes_of_string(code->filename)),
        .short_file = profile_add_string(profile, bytes_of_string(shorten(namer, target, code->filename))),
        .line = code_frame_line(code, raw),
        .first_line = code->first_line,
    };
    *id = profile_add_frame(profile, &frame);
    return true;
}
