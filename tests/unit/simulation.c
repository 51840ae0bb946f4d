#include "simulation.h"

#include <stdlib.h>
#include <string.h>

#include "unit.h"

static struct simulation *simulation_of(struct process *process)
{
    return (struct simulation *)process;
}

bool simulation_is_mapped(uint64_t address, size_t size)
{
    return address >= BASE && address + size <= BASE + 8 * PAGE &&
           (address + size <= HOLE || address >= HOLE + PAGE);
}

static bool read_spans(struct process *process, struct process_span *spans, size_t count)
{
    struct simulation *simulation = simulation_of(process);
    bool read_all = true;
    for (struct process_span *span = spans; span < spans + count; span++) {
        read_all &= span->was_read = simulation_is_mapped(span->address, span->size);
        if (span->was_read)
            memcpy(span->data, simulation->memory + (span->address - BASE), span->size);
    }
    simulation->reads++;
    if (simulation->after_read)
        simulation->after_read(simulation);
    return read_all;
}

static bool read_one(struct process *process, uint64_t address, void *data, size_t size)
{
    return read_spans(process, &(struct process_span){address, data, size, false}, 1);
}

static bool thread_usage(struct process *process, uint64_t tid, struct thread_usage *usage)
{
    simulation_of(process)->looks++;
    *usage = simulation_of(process)->usages[tid];
    return true;
}

static enum thread_activity thread_activity(struct process *process, uint64_t tid)
{
    return simulation_of(process)->is_running[tid] ? THREAD_RUNNING : THREAD_IDLE;
}

static bool cpu_time(struct process *process, uint64_t *ns)
{
    *ns = 0;
    for (size_t tid = 1; tid <= THREADS; tid++)
        *ns += simulation_of(process)->usages[tid].cpu_ns;
    return true;
}

static bool list_threads(struct process *process, struct vector *threads, struct error *error)
{
    (void)process, (void)error;
    for (size_t tid = 1; tid <= THREADS; tid++)
        *(struct process_thread *)vector_push(threads) = (struct process_thread){tid, tid};
    return true;
}

struct simulation *simulate(void)
{
    static const struct process_operations operations = {.read = read_one,
                                                         .read_spans = read_spans,
                                                         .list_threads = list_threads,
                                                         .thread_usage = thread_usage,
                                                         .thread_activity = thread_activity,
                                                         .cpu_time = cpu_time};
    struct simulation *simulation = calloc(1, sizeof(*simulation));
    assert_non_null(simulation);
    simulation->base = (struct process){.operations = &operations, .cpu_time_lag_ns = 4 * NS_PER_MS};
    for (size_t tid = 1; tid <= THREADS; tid++)
        simulation->usages[tid].runs = 1;
    return simulation;
}

struct python_layout layout_of(uint32_t version)
{
    struct python_layout real;
    assert_true(python_layout_for(&(struct python_build){.version = version}, (struct bytes){0}, &real,
                                  &(struct error){0}));
    return real;
}
