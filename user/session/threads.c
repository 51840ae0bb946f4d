#include "session/threads.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "os/clock.h"
#include "python/thread_names.h"

#define NAME_LIFETIME_NS (10 * NS_PER_SECOND)
/* Reading names may take at most one part in this many of the time. */
#define TIME_SHARE 50

struct thread_name {
    uint32_t name;
    uint32_t tid; /* the first to ask for it. Python's ids are reused at once, and tids are not */
};

struct thread_table {
    struct intern_table names;
    struct map by_thread_id;
    uint64_t read_at_ns;
    uint64_t next_read_ns;
};

void thread_table_destroy(struct thread_table *table)
{
    if (!table)
        return;
    intern_free(&table->names);
    map_free(&table->by_thread_id);
    free(table);
}

static void add_name(void *context, uint64_t thread_id, const char *name)
{
    struct thread_table *table = context;
    struct thread_name *entry = map_insert(&table->by_thread_id, &thread_id, NULL);
    entry->name = intern_add(&table->names, bytes_of_string(name));
}

/* Keeps the old names if there are no new ones, as when the process has exited. */
static void read_names(struct target *target, uint64_t now)
{
    struct thread_table *table = xcalloc(1, sizeof(*table));
    table->by_thread_id = MAP_OF(uint64_t, struct thread_name);
    uint64_t cpu_before = clock_own_cpu_ns();
    if (target_process(target, NULL))
        python_visit_thread_names(target->process, target->runtime, add_name, table);
    if (table->by_thread_id.count || !target->threads) {
        thread_table_destroy(target->threads);
        target->threads = table;
    } else {
        thread_table_destroy(table);
    }
    target->threads->read_at_ns = now;
    target->threads->next_read_ns = now + (clock_own_cpu_ns() - cpu_before) * TIME_SHARE;
}

static const char *known_name(struct target *target, const struct sample_record *sample)
{
    struct thread_table *table = target->threads;
    struct thread_name *entry = table ? map_find(&table->by_thread_id, &sample->thread_id) : NULL;
    if (entry && !entry->tid && target->process &&
        process_thread_activity(target->process, sample->tid) != THREAD_GONE)
        entry->tid = sample->tid;
    return entry && entry->tid == sample->tid ? (const char *)intern_get(&table->names, entry->name).data
                                              : NULL;
}

/* So that it is not looked for again with every sample. */
static void note_nameless(struct thread_table *table, const struct sample_record *sample)
{
    bool is_new;
    struct thread_name *entry = map_insert(&table->by_thread_id, &sample->thread_id, &is_new);
    if (is_new)
        *entry = (struct thread_name){intern_add(&table->names, bytes_of_string("")), sample->tid};
}

const char *thread_name_of(struct target *target, const struct sample_record *sample)
{
    const char *name = known_name(target, sample);
    const struct thread_table *table = target->threads;
    bool is_wanted = !table || sample->time_ns > table->read_at_ns + (name ? NAME_LIFETIME_NS : 0);
    uint64_t now = is_wanted ? clock_monotonic_ns() : 0;
    if (is_wanted && (!table || now >= table->next_read_ns)) {
        read_names(target, now);
        name = known_name(target, sample);
        if (!name)
            note_nameless(target->threads, sample);
    }
    return name && *name ? name : sample->tid == target->pid ? "MainThread" : "";
}
