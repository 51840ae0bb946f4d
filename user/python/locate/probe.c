#include "python/locate/probe.h"

#include "python/layout.h"

#define MAX_INTERPRETERS 4096
#define MAX_THREADS 32768
#define THREADS_CHECKED 8
#define FRAMES_CHECKED 4
/* A list can change under a reader. */
#define TRIES 4

bool probe_word(struct probe *probe, uint64_t address, uint64_t *word)
{
    if (probe->reads_left == 0 || address % sizeof(*word))
        return false;
    probe->reads_left--;
    return process_read(probe->process, address, word, sizeof(*word));
}

/* The pointer at an offset in a structure, or 0. */
static uint64_t follow(struct probe *probe, uint64_t structure, uint32_t offset)
{
    uint64_t word;
    return structure && probe_word(probe, structure + offset, &word) ? word : 0;
}

static enum interpreters_state probe_threads(struct probe *probe, uint64_t interpreter)
{
    const struct python_layout *layout = probe->layout;
    enum interpreters_state state = INTERPRETERS_EMPTY;
    uint64_t link = interpreter + layout->interpreter.threads_head;
    for (size_t i = 0; i < THREADS_CHECKED; i++) {
        uint64_t thread;
        uint64_t owner;
        if (!probe_word(probe, link, &thread))
            return INTERPRETERS_BROKEN;
        if (!thread)
            break;
        /* Some versions link a new thread state before they fill it in. */
        if (!probe_word(probe, thread + layout->thread.interpreter, &owner) ||
            (owner && owner != interpreter))
            return INTERPRETERS_BROKEN;
        if (owner)
            state = INTERPRETERS_LIVE;
        link = thread + layout->thread.next;
    }
    return state;
}

static struct interpreters follow_interpreters(struct probe *probe, uint64_t link)
{
    struct interpreters list = {.state = INTERPRETERS_EMPTY};
    for (uint64_t interpreter; list.count <= MAX_INTERPRETERS && probe_word(probe, link, &interpreter);) {
        if (!interpreter)
            return list;
        enum interpreters_state state = probe_threads(probe, interpreter);
        if (state == INTERPRETERS_BROKEN)
            break;
        list.state = MAX(list.state, state);
        list.count++;
        list.oldest = interpreter;
        link = interpreter + probe->layout->interpreter.next;
    }
    return (struct interpreters){.state = INTERPRETERS_BROKEN};
}

struct interpreters probe_interpreters(struct probe *probe, uint64_t head)
{
    struct interpreters list = {.state = INTERPRETERS_BROKEN};
    for (size_t i = 0; i < TRIES && list.state == INTERPRETERS_BROKEN; i++)
        list = follow_interpreters(probe, head);
    return list;
}

bool probe_has_thread(struct probe *probe, uint64_t interpreter, uint64_t thread)
{
    const struct python_layout *layout = probe->layout;
    uint64_t at = follow(probe, interpreter, layout->interpreter.threads_head);
    for (size_t i = 0; i < MAX_THREADS && follow(probe, at, layout->thread.interpreter) == interpreter; i++) {
        if (at == thread)
            return true;
        at = follow(probe, at, layout->thread.next);
    }
    return false;
}

static bool has_type_flag(struct probe *probe, uint64_t object, uint32_t flag)
{
    const struct object_layout *layout = &probe->layout->object;
    return (follow(probe, follow(probe, object, layout->type), layout->type_flags) & flag) != 0;
}

bool probe_holds_dict(struct probe *probe, uint64_t address)
{
    return has_type_flag(probe, follow(probe, address, 0), TYPE_FLAG_DICT);
}

static uint64_t running_frame(struct probe *probe, uint64_t thread)
{
    const struct python_layout *layout = probe->layout;
    if (layout->thread.frame != LAYOUT_ABSENT)
        return follow(probe, thread, layout->thread.frame);
    return follow(probe, follow(probe, thread, layout->thread.cframe), layout->cframe.current_frame);
}

bool probe_runs_code(struct probe *probe, uint64_t thread)
{
    const struct python_layout *layout = probe->layout;
    uint64_t frame = running_frame(probe, thread);
    for (size_t i = 0; frame && i < FRAMES_CHECKED; i++) {
        uint64_t code = follow(probe, frame, layout->frame.code) & ~(uint64_t)layout->frame.code_tag_mask;
        if (has_type_flag(probe, follow(probe, code, layout->code.linetable), TYPE_FLAG_BYTES))
            return true;
        frame = follow(probe, frame, layout->frame.previous);
    }
    return false;
}
