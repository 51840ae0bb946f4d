#include "session/threads.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "os/clock.h"
#include "python/thread_names.h"

#define NAME_LIFETIME_NS (10 * NS_PER_SECOND)
/* Reading names may take at most one part in this many of the time. Threads tend to start together, so the
 * share of some quiet time can be saved up. */
#define TIME_SHARE 50
#define SAVED_TIME_NS (20 * NS_PER_SECOND)
/* A thread runs for a moment before `threading` knows its name, and may never get one. */
#define LOOKS_FOR_A_NAME 8
#define MAX_NAMELESS 4096

struct thread_name {
    uint32_t name;
    uint32_t tid; /* the first to ask for it. Python's ids are reused at once, and tids are not */
};

struct thread_name_table {
    struct intern_table names;
    struct map by_thread_id;
    struct map looks_by_tid; /* for the nameless: how often their name was looked for */
    uint64_t read_at_ns;
    uint64_t next_read_ns;
};

void thread_name_table_destroy(struct thread_name_table *table)
{
    if (!table)
        return;
    intern_free(&table->names);
    map_free(&table->by_thread_id);
    map_free(&table->looks_by_tid);
    free(table);
}

static void add_name(void *context, uint64_t thread_id, const char *name)
{
    struct thread_name_table *table = context;
    struct thread_name *entry = map_insert(&table->by_thread_id, &thread_id, NULL);
    entry->name = intern_add(&table->names, bytes_of_string(name));
}

/* Keeps the old names if there are no new ones, as when the process has exited. */
static void read_names(struct target *target, uint64_t now)
{
    struct thread_name_table *table = target->threads;
    struct thread_name_table fresh = {.by_thread_id = MAP_OF(uint64_t, struct thread_name)};
    uint64_t cpu_before = clock_own_cpu_ns();
    if (target_process(target, NULL))
        python_visit_thread_names(target->process, target->runtime, add_name, &fresh);
    if (fresh.by_thread_id.count) {
        intern_free(&table->names);
        map_free(&table->by_thread_id);
        table->names = fresh.names;
        table->by_thread_id = fresh.by_thread_id;
    }
    table->read_at_ns = now;
    table->next_read_ns = MAX(table->next_read_ns, now - MIN(now, SAVED_TIME_NS)) +
                          (clock_own_cpu_ns() - cpu_before) * TIME_SHARE;
}

static const char *known_name(struct target *target, const struct sample_record *sample)
{
    struct thread_name_table *table = target->threads;
    struct thread_name *entry = map_find(&table->by_thread_id, &sample->thread_id);
    if (entry && !entry->tid && sample->time_ns <= table->read_at_ns && target->process &&
        process_thread_activity(target->process, sample->tid) != THREAD_GONE)
        entry->tid = sample->tid;
    return entry && entry->tid == sample->tid ? intern_string(&table->names, entry->name) : NULL;
}

static bool is_read_wanted(const struct thread_name_table *table, const struct sample_record *sample,
                           bool has_name)
{
    const uint32_t *looks = has_name ? NULL : map_find(&table->looks_by_tid, &sample->tid);
    bool is_settled = has_name || (looks && *looks >= LOOKS_FOR_A_NAME);
    return sample->time_ns > table->read_at_ns + (is_settled ? NAME_LIFETIME_NS : 0);
}

static void note_nameless(struct thread_name_table *table, uint32_t tid)
{
    if (table->looks_by_tid.count >= MAX_NAMELESS)
        map_free(&table->looks_by_tid);
    ++*(uint32_t *)map_insert(&table->looks_by_tid, &tid, NULL);
}

const char *thread_name_of(struct target *target, const struct sample_record *sample)
{
    if (!target->threads) {
        target->threads = xcalloc(1, sizeof(*target->threads));
        target->threads->by_thread_id = MAP_OF(uint64_t, struct thread_name);
        target->threads->looks_by_tid = MAP_OF(uint32_t, uint32_t);
    }
    struct thread_name_table *table = target->threads;
    const char *name = known_name(target, sample);
    uint64_t now = is_read_wanted(table, sample, name != NULL) ? clock_monotonic_ns() : 0;
    if (now && now >= table->next_read_ns) {
        read_names(target, now);
        name = known_name(target, sample);
        if (!name)
            note_nameless(table, sample->tid);
    }
    return name && *name ? name : sample->tid == target->pid ? "MainThread" : "";
}
