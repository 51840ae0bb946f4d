#include "made_python.h"

#include "base/alloc.h"

#include "unit.h"

#define INTERPRETER_SIZE 1024

static uint64_t allocate(struct made_python *python, size_t size)
{
    uint64_t address = MADE_BASE + python->used;
    python->used += (size + 15) & ~(size_t)15;
    assert_true(python->used + LAYOUT_MAX_THREAD_READ < MADE_SIZE);
    return address;
}

static uint8_t *bytes_at(struct made_python *python, uint64_t address)
{
    return python->memory + (address - MADE_BASE);
}

static uint64_t word_at(struct made_python *python, uint64_t address)
{
    uint64_t word;
    memcpy(&word, bytes_at(python, address), sizeof(word));
    return word;
}

void made_put(struct made_python *python, uint64_t object, uint32_t offset, uint64_t value)
{
    if (offset != LAYOUT_ABSENT)
        memcpy(bytes_at(python, object + offset), &value, sizeof(value));
}

void made_put_u32(struct made_python *python, uint64_t object, uint32_t offset, uint32_t value)
{
    if (offset != LAYOUT_ABSENT)
        memcpy(bytes_at(python, object + offset), &value, sizeof(value));
}

struct made_python *made_python_create(uint32_t minor)
{
    struct made_python *python = xcalloc(1, sizeof(*python));
    struct python_runtime *runtime = &python->runtime;
    struct error error;
    runtime->build = (struct python_build){
        .version = 3U << 24 | minor << 16 | 0x9f0, .format = IMAGE_ELF, .cpu = IMAGE_CPU_X86_64};
    assert_true(python_layout_for(&runtime->build, bytes_of(NULL, 0), &runtime->layout, &error));
    runtime->anchors.interpreters_head = allocate(python, 8);
    runtime->anchors.current_thread = allocate(python, 8);
    return python;
}

bool made_python_read(struct made_python *python, uint64_t address, void *data, size_t size)
{
    python->reads++;
    if (address - MADE_BASE > MADE_SIZE || size > MADE_SIZE - (address - MADE_BASE))
        return false;
    memcpy(data, bytes_at(python, address), size);
    return true;
}

static void push(struct made_python *python, uint64_t head, uint64_t object, uint32_t next)
{
    made_put(python, object, next, word_at(python, head));
    made_put(python, head, 0, object);
}

uint64_t made_interpreter(struct made_python *python, uint32_t id)
{
    const struct interpreter_layout *layout = &python->runtime.layout.interpreter;
    uint64_t interpreter = allocate(python, INTERPRETER_SIZE);
    made_put(python, interpreter, layout->id, id);
    push(python, python->runtime.anchors.interpreters_head, interpreter, layout->next);
    return interpreter;
}

uint64_t made_state(struct made_python *python, uint64_t interpreter, uint64_t thread_id)
{
    const struct python_layout *layout = &python->runtime.layout;
    uint64_t state = allocate(python, layout->thread.read_size);
    made_put(python, state, layout->thread.interpreter, interpreter);
    made_put(python, state, layout->thread.thread_id, thread_id);
    made_put(python, state, layout->thread.cframe, allocate(python, 32));
    push(python, interpreter + layout->interpreter.threads_head, state, layout->thread.next);
    return state;
}

static uint64_t make_object(struct made_python *python, uint32_t header_size, const char *text)
{
    uint64_t object = allocate(python, header_size + strlen(text) + 1);
    made_put(python, object, python->runtime.layout.object.size, strlen(text));
    memcpy(bytes_at(python, object + header_size), text, strlen(text));
    return object;
}

static uint64_t make_string(struct made_python *python, const char *text)
{
    const struct string_layout *layout = &python->runtime.layout.string;
    uint64_t string = make_object(python, layout->ascii_data, text);
    made_put_u32(python, string, layout->state,
                 1U << layout->kind_shift | layout->compact_mask | layout->ascii_mask);
    return string;
}

uint64_t made_code(struct made_python *python, const char *name)
{
    const struct python_layout *layout = &python->runtime.layout;
    uint64_t code = allocate(python, LAYOUT_MAX_CODE_READ);
    made_put(python, code, layout->code.name, make_string(python, name));
    made_put(python, code, layout->code.filename, make_string(python, "made.py"));
    made_put(python, code, layout->code.linetable, make_object(python, layout->object.bytes_data, "\2\1"));
    made_put_u32(python, code, layout->code.first_line, 1);
    made_put_u32(python, code, layout->code.version, ++python->last_version);
    return code;
}

uint64_t made_call(struct made_python *python, uint64_t state, uint64_t code)
{
    const struct python_layout *layout = &python->runtime.layout;
    uint64_t frame = allocate(python, layout->frame.read_size);
    made_put(python, frame, layout->frame.code, code);
    made_put(python, frame, layout->frame.instruction, code + layout->code.bytecode + MADE_INSTRUCTION);
    made_put_u32(python, frame, layout->frame.lasti, MADE_INSTRUCTION >> layout->frame.lasti_shift);
    if (!code)
        *bytes_at(python, frame + layout->frame.owner) = FRAME_OWNER_FIRST_ENTRY;
    made_put(python, state, layout->thread.datastack_top, MADE_BASE + python->used);
    uint64_t running = layout->thread.frame != LAYOUT_ABSENT
                           ? state + layout->thread.frame
                           : word_at(python, state + layout->thread.cframe) + layout->cframe.current_frame;
    push(python, running, frame, layout->frame.previous);
    return frame;
}
