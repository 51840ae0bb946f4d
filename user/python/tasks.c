#include "python/tasks.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "python/awaits.h"
#include "python/greenlets.h"
#include "python/task_names.h"
#include "python/walker.h"

/* The first is about a second's work, and enough to find greenlets among a million objects. */
#define LOOK_BUDGET 40000000
#define SEARCH_BUDGET 1000000

struct task_look {
    struct heap heap;
    const struct asyncio *asyncio;
    struct walker *walker;
    struct code_table codes;
    struct map by_address; /* of struct task pointers */
    struct vector tasks;   /* struct task pointers */
    uint64_t serial;       /* counts the looks begun */
    size_t frame_count;
    bool is_partial;
};

static bool read_for_walker(void *context, uint64_t address, void *data, size_t size)
{
    struct task_look *look = context;
    return heap_read(&look->heap, address, data, size);
}

/* The first description of an address stands, since frames point to it. */
static void describe(void *context, const struct code_record *record, size_t size)
{
    struct task_look *look = context;
    if (!map_find(&look->codes.by_address, &record->address))
        code_table_add(&look->codes, record, size, look->heap.core, look->heap.process);
}

struct task_look *task_look_create(void)
{
    struct task_look *look = xcalloc(1, sizeof(*look));
    look->walker =
        walker_create((struct walker_hooks){.read = read_for_walker, .describe = describe, .context = look});
    look->codes = code_table_make();
    look->by_address = MAP_OF(uint64_t, struct task *);
    look->tasks = VECTOR_OF(struct task *);
    return look;
}

static void task_destroy(struct task *task)
{
    free(task->name);
    vector_free(&task->frames);
    free(task);
}

static void end_look(struct task_look *look)
{
    for (size_t i = 0; i < look->tasks.count; i++)
        task_destroy(*(struct task **)vector_at(&look->tasks, i));
    vector_free(&look->tasks);
    map_free(&look->by_address);
    code_table_free(&look->codes);
    if (look->serial > 0)
        heap_close(&look->heap);
}

void task_look_destroy(struct task_look *look)
{
    if (!look)
        return;
    end_look(look);
    walker_destroy(look->walker);
    free(look);
}

void task_look_begin(struct task_look *look, struct process *process, const struct python_runtime *runtime,
                     const struct asyncio *asyncio)
{
    end_look(look);
    heap_open(&look->heap, process, runtime, LOOK_BUDGET);
    look->asyncio = asyncio;
    look->frame_count = 0;
    look->is_partial = false;
    walker_select(look->walker, runtime, (struct record_header){0}, ++look->serial);
    walker_begin_frames(look->walker);
}

/* False if there is no room. */
static bool add_frame(struct task_look *look, struct task *task, uint64_t address)
{
    if (task->frames.count == SAMPLE_MAX_FRAMES || look->frame_count++ >= TASKS_MAX_FRAMES) {
        task->is_truncated = true;
        return false;
    }
    struct task_frame frame = {.address = address};
    if (!walker_read_frame(look->walker, address, &frame.record))
        return true;
    frame.code = code_table_find(&look->codes, &frame.record);
    if (!frame.code || code_frame_is_visible(frame.code, &frame.record))
        *(struct task_frame *)vector_push(&task->frames) = frame;
    return true;
}

static void reverse_frames(struct task *task)
{
    struct task_frame *frames = task->frames.items;
    for (size_t low = 0, high = task->frames.count; low + 1 < high; low++, high--) {
        struct task_frame kept = frames[low];
        frames[low] = frames[high - 1];
        frames[high - 1] = kept;
    }
}

static struct task *task_create(uint64_t address, struct buffer *name)
{
    struct task *task = xcalloc(1, sizeof(*task));
    *task = (struct task){
        .address = address, .name = buffer_release(name), .frames = VECTOR_OF(struct task_frame)};
    return task;
}

static struct task *read_task(struct task_look *look, uint64_t address)
{
    struct heap *heap = &look->heap;
    if (object_kind(heap, address) != OBJECT_TASK)
        return NULL;
    uint64_t coroutine = heap_u64(heap, address, look->asyncio->anchors.coroutine);
    enum coroutine_state state = coroutine_state(heap, coroutine);
    if (state == COROUTINE_OVER)
        return NULL;
    struct buffer name = {0};
    task_add_name(heap, look->asyncio, address, &name);
    struct task *task = task_create(address, &name);
    task->is_running = state == COROUTINE_RUNNING;
    while (coroutine && add_frame(look, task, coroutine_frame(heap, coroutine)))
        coroutine = task->is_running ? 0 : coroutine_awaited(heap, coroutine);
    reverse_frames(task);
    return task;
}

static struct task *read_greenlet(struct task_look *look, uint64_t address)
{
    struct buffer name = {0};
    greenlet_add_name(&look->heap, address, &name);
    struct task *task = task_create(address, &name);
    task->is_greenlet = true;
    struct greenlet_cursor at = greenlet_begin(&look->heap, address);
    while (greenlet_next(&look->heap, &at) && add_frame(look, task, at.frame))
        continue;
    if (task->frames.count > 0)
        return task;
    task_destroy(task);
    return NULL;
}

/* Reads each address once. */
static struct task *take_in(struct task_look *look, uint64_t address,
                            struct task *(*read)(struct task_look *, uint64_t), bool *is_new)
{
    *is_new = false;
    struct task **known = map_find(&look->by_address, &address);
    if (known)
        return *known;
    look->is_partial |= look->tasks.count == TASKS_MAX_COUNT || look->frame_count >= TASKS_MAX_FRAMES;
    struct task *task = look->is_partial ? NULL : read(look, address);
    if (task) {
        task->index = look->tasks.count;
        *(struct task **)map_insert(&look->by_address, &address, is_new) = task;
        *(struct task **)vector_push(&look->tasks) = task;
    }
    return task;
}

struct task *task_look_find(struct task_look *look, uint64_t address)
{
    bool is_new = false;
    struct task *found = look->asyncio ? take_in(look, address, read_task, &is_new) : NULL;
    for (struct task *task = found; task && is_new; task = task->awaiter) {
        task->awaiter =
            take_in(look, task_awaiter(&look->heap, look->asyncio, task->address), read_task, &is_new);
        if (task->awaiter)
            task->awaiter->is_awaiter = true;
    }
    return found;
}

static bool visit_task(void *context, uint64_t address)
{
    struct task_look *look = context;
    task_look_find(look, address);
    return !look->is_partial;
}

static bool visit_greenlet(void *context, uint64_t address)
{
    struct task_look *look = context;
    bool is_new;
    take_in(look, address, read_greenlet, &is_new);
    return !look->is_partial;
}

const struct vector *task_look_list(struct task_look *look)
{
    if (look->asyncio)
        asyncio_visit_tasks(&look->heap, look->asyncio, visit_task, look);
    greenlets_visit(&look->heap, visit_greenlet, look);
    return &look->tasks;
}

bool task_look_is_partial(const struct task_look *look)
{
    return look->is_partial || look->heap.reads_left == 0;
}

bool python_has_readable_tasks(const struct python_runtime *runtime)
{
    struct heap heap;
    heap_open(&heap, NULL, runtime, 0);
    bool is_supported = asyncio_is_supported(&heap);
    heap_close(&heap);
    return is_supported;
}

bool python_find_asyncio(struct process *process, const struct python_runtime *runtime,
                         struct asyncio *asyncio)
{
    struct heap heap;
    heap_open(&heap, process, runtime, SEARCH_BUDGET);
    bool found = asyncio_find(&heap, asyncio);
    heap_close(&heap);
    return found;
}
