#include "backend/bpf/parked.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "os/clock.h"

struct parked_process *parked_process_create(struct record_header header)
{
    struct parked_process *process = xcalloc(1, sizeof(*process));
    process->header = header;
    process->threads = MAP_OF(uint32_t, struct parked_thread);
    return process;
}

void parked_process_destroy(struct parked_process *process)
{
    if (!process)
        return;
    for (struct map_entry at = {0}; map_next(&process->threads, &at);)
        buffer_free(&((struct parked_thread *)at.value)->sample);
    map_free(&process->threads);
    free(process);
}

struct parked_thread *parked_spell(struct parked_process *process, uint32_t tid, uint64_t since_ns)
{
    struct parked_thread *thread = map_insert(&process->threads, &tid, NULL);
    if (thread->since_ns < since_ns) {
        buffer_clear(&thread->sample);
        *thread = (struct parked_thread){.since_ns = since_ns, .sample = thread->sample};
    }
    return thread->since_ns == since_ns ? thread : NULL;
}

void parked_remove(struct parked_process *process, uint32_t tid)
{
    struct parked_thread *thread = map_find(&process->threads, &tid);
    if (thread)
        buffer_free(&thread->sample);
    map_remove(&process->threads, &tid);
}

void parked_fetch(struct parked_process *process, struct stack_reader *reader,
                  struct parked_thread *(*choose)(struct parked_process *, uint32_t, uint64_t),
                  uint64_t argument)
{
    struct error ignored;
    struct process *live = process_open(process->header.pid, &ignored);
    if (!live)
        return;
    struct thread_table table = thread_table_make();
    stack_reader_select(reader, live, &process->runtime, process->header, clock_monotonic_ns());
    stack_reader_find_threads(reader, &table, (struct thread_farewell){0});
    for (size_t i = 0; i < table.threads.count; i++) {
        struct python_thread *python = vector_at(&table.threads, i);
        struct parked_thread *thread =
            python->identity.tid ? choose(process, (uint32_t)python->identity.tid, argument) : NULL;
        struct stack_reading reading;
        if (thread && stack_reader_read(reader, python, false, &reading) == WALK_DONE)
            buffer_add(&thread->sample, reading.sample, reading.size);
    }
    thread_table_free(&table);
    process_close(live);
}
