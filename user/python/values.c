#include "python/values.h"

#include "python/repr.h"

#define READ_BUDGET 2000000
#define MAX_VARIABLES 1024
#define LONGEST_NAME 256

#define CODE_FLAG_VARARGS 0x4
#define CODE_FLAG_VARKEYWORDS 0x8
#define SLOT_KIND_CELL_OR_FREE 0xc0

struct variable {
    uint64_t name;
    uint64_t value;
};

static uint64_t slot_at(struct heap *heap, uint64_t frame, uint64_t index)
{
    return heap_reference(heap, frame, heap->layout.locals.slots + index * sizeof(uint64_t));
}

/* Until a function's first instructions have run, an argument that belongs in a cell is not in one yet. */
static uint64_t cell_contents(struct heap *heap, uint64_t object)
{
    return object_kind(heap, object) == OBJECT_CELL ? object_first_member(heap, object) : object;
}

static void collect_slots(struct heap *heap, uint64_t frame, uint64_t code, struct vector *variables)
{
    const struct locals_layout *layout = &heap->layout.locals;
    struct items names = object_items(heap, heap_u64(heap, code, layout->names));
    struct characters kinds = object_characters(heap, heap_u64(heap, code, layout->kinds));
    for (uint64_t i = 0; i < MIN(names.count, MAX_VARIABLES); i++) {
        uint32_t kind;
        uint64_t value = slot_at(heap, frame, i);
        if (object_character_at(heap, kinds, i, &kind) && kind & SLOT_KIND_CELL_OR_FREE)
            value = cell_contents(heap, value);
        *(struct variable *)vector_push(variables) = (struct variable){object_item_at(heap, names, i), value};
    }
}

/* Names are interned, so equal ones are the same object. */
static struct variable *variable_called(struct vector *variables, uint64_t name)
{
    for (size_t i = 0; i < variables->count; i++)
        if (((struct variable *)vector_at(variables, i))->name == name)
            return vector_at(variables, i);
    return vector_push(variables);
}

/* Up to 3.10 cells follow the other slots, and an argument that is kept in one has two slots. */
static void collect_separate_cells(struct heap *heap, uint64_t frame, uint64_t code, struct vector *variables)
{
    const uint32_t groups[] = {heap->layout.locals.cell_names, heap->layout.locals.free_names};
    uint64_t slot = variables->count;
    for (size_t group = 0; group < COUNT_OF(groups); group++) {
        struct items names = object_items(heap, heap_u64(heap, code, groups[group]));
        for (uint64_t i = 0; i < names.count && slot < MAX_VARIABLES; i++, slot++) {
            uint64_t name = object_item_at(heap, names, i);
            *variable_called(variables, name) =
                (struct variable){name, cell_contents(heap, slot_at(heap, frame, slot))};
        }
    }
}

static uint64_t count_arguments(struct heap *heap, uint64_t code)
{
    const struct locals_layout *layout = &heap->layout.locals;
    uint32_t flags = heap_u32(heap, code, layout->flags);
    return (uint64_t)heap_u32(heap, code, layout->argument_count) +
           heap_u32(heap, code, layout->keyword_only_count) + !!(flags & CODE_FLAG_VARARGS) +
           !!(flags & CODE_FLAG_VARKEYWORDS);
}

uint64_t python_visit_locals(struct process *process, const struct python_runtime *runtime, uint64_t frame,
                             void (*visit)(void *context, const struct python_local *local), void *context)
{
    struct heap heap;
    heap_open(&heap, process, runtime, READ_BUDGET);
    uint64_t code = heap_reference(&heap, frame, runtime->layout.frame.code);
    uint64_t argument_count = count_arguments(&heap, code);
    struct vector variables = VECTOR_OF(struct variable);
    collect_slots(&heap, frame, code, &variables);
    collect_separate_cells(&heap, frame, code, &variables);

    struct buffer name = {0}, repr = {0};
    for (size_t i = 0; i < variables.count; i++) {
        const struct variable *variable = vector_at(&variables, i);
        buffer_clear(&name);
        buffer_clear(&repr);
        if (!variable->value || !object_add_text(&heap, variable->name, LONGEST_NAME, &name))
            continue;
        repr_add(&heap, variable->value, &repr);
        const char *text = heap.reads_left ? buffer_string(&repr) : "..."; /* or it may be wrong */
        visit(context,
              &(struct python_local){buffer_string(&name), text, variable->value, i < argument_count});
    }
    buffer_free(&name);
    buffer_free(&repr);
    vector_free(&variables);
    heap_close(&heap);
    return READ_BUDGET - heap.reads_left;
}
