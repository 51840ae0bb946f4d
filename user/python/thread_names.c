#include "python/thread_names.h"

#include "python/dicts.h"

/* Enough for tens of thousands of threads. */
#define READ_BUDGET 8000000
#define LONGEST_NAME 256

static uint64_t name_of(struct heap *heap, uint64_t thread)
{
    uint64_t name = object_attribute(heap, thread, "_name");
    return name ? name : object_attribute(heap, thread, "_Thread__name"); /* 2.7 */
}

void python_visit_thread_names(struct process *process, const struct python_runtime *runtime,
                               void (*visit)(void *context, uint64_t thread_id, const char *name),
                               void *context)
{
    struct heap heap;
    heap_open(&heap, process, runtime, READ_BUDGET);
    struct buffer name = {0};
    /* 2.7 keeps the id in a signed long, so on Windows it can be negative. */
    uint64_t id_mask = runtime->layout.thread.id_size == 4 ? UINT32_MAX : UINT64_MAX;
    for (uint64_t interpreter = 0; heap_next_interpreter(&heap, &interpreter);) {
        uint64_t active = module_attribute(&heap, interpreter, "threading", "_active");
        for (struct dict_cursor at = dict_begin(&heap, active); dict_next(&heap, &at); buffer_clear(&name))
            if (object_kind(&heap, at.key) == OBJECT_INT &&
                object_add_text(&heap, name_of(&heap, at.value), LONGEST_NAME, &name))
                visit(context, object_int(&heap, at.key) & id_mask, buffer_string(&name));
    }
    buffer_free(&name);
    heap_close(&heap);
}
