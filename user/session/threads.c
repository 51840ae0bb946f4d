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
#define MAX_KNOWN_THREADS 32768

/* What `threading` held at one moment. */
struct reading {
    struct intern_table names;
    struct map by_thread_id; /* the number of its name */
    uint64_t time_ns;
};

/* Python's ids are reused at once and tids are not, so a name is kept for the pair. */
struct known_thread {
    uint32_t tid;
    uint32_t looks;
    uint64_t settled_ns; /* only a later reading can tell more; at first, just before its first sample */
    char *name;          /* or NULL */
};

struct thread_name_table {
    struct reading reading;
    struct map known; /* by thread id */
    uint64_t next_read_ns;
};

static void reading_free(struct reading *reading)
{
    intern_free(&reading->names);
    map_free(&reading->by_thread_id);
}

static void forget_threads(struct thread_name_table *table)
{
    for (struct map_entry at = {0}; map_next(&table->known, &at);)
        free(((struct known_thread *)at.value)->name);
    map_free(&table->known);
}

static struct thread_name_table *thread_name_table_create(void)
{
    struct thread_name_table *table = xcalloc(1, sizeof(*table));
    table->reading.by_thread_id = MAP_OF(uint64_t, uint32_t);
    table->known = MAP_OF(uint64_t, struct known_thread);
    return table;
}

void thread_name_table_destroy(struct thread_name_table *table)
{
    if (!table)
        return;
    reading_free(&table->reading);
    forget_threads(table);
    free(table);
}

static void add_name(void *context, uint64_t thread_id, const char *name)
{
    struct reading *reading = context;
    *(uint32_t *)map_insert(&reading->by_thread_id, &thread_id, NULL) =
        intern_add(&reading->names, bytes_of_string(name));
}

static void read_names_if_affordable(struct target *target)
{
    struct thread_name_table *table = target->threads;
    uint64_t now = clock_monotonic_ns();
    if (now < table->next_read_ns)
        return;
    uint64_t cpu_before = clock_own_cpu_ns();
    reading_free(&table->reading);
    table->reading.time_ns = now;
    if (target_process(target, NULL))
        python_visit_thread_names(target->process, target->runtime, add_name, &table->reading);
    table->next_read_ns = MAX(table->next_read_ns, now - MIN(now, SAVED_TIME_NS)) +
                          (clock_own_cpu_ns() - cpu_before) * TIME_SHARE;
}

/* A reading is about this thread only if the thread ran before it and is still there after it. */
static void take_name(struct target *target, uint64_t thread_id, struct known_thread *thread)
{
    const struct reading *reading = &target->threads->reading;
    thread->settled_ns = reading->time_ns;
    thread->looks = MIN(thread->looks + 1, LOOKS_FOR_A_NAME);
    const uint32_t *number = map_find(&reading->by_thread_id, &thread_id);
    const char *name = number ? intern_string(&reading->names, *number) : NULL;
    if (!name || (thread->name && strcmp(thread->name, name) == 0))
        return;
    if (target->process && process_thread_activity(target->process, thread->tid) != THREAD_GONE) {
        free(thread->name);
        thread->name = xstrdup(name);
    }
}

static struct known_thread *find_thread(struct thread_name_table *table, const struct sample_record *sample)
{
    if (table->known.count > MAX_KNOWN_THREADS)
        forget_threads(table);
    bool is_new;
    struct known_thread *thread = map_insert(&table->known, &sample->thread_id, &is_new);
    if (is_new || thread->tid != sample->tid) {
        free(thread->name);
        *thread = (struct known_thread){.tid = sample->tid, .settled_ns = sample->time_ns - 1};
    }
    return thread;
}

const char *thread_name_of(struct target *target, const struct sample_record *sample)
{
    if (!target->threads)
        target->threads = thread_name_table_create();
    struct known_thread *thread = find_thread(target->threads, sample);
    bool can_wait = thread->name || thread->looks == LOOKS_FOR_A_NAME;
    bool is_due = sample->time_ns > thread->settled_ns + (can_wait ? NAME_LIFETIME_NS : 0);
    const struct reading *reading = &target->threads->reading;
    if (is_due && reading->time_ns <= thread->settled_ns)
        read_names_if_affordable(target);
    if (reading->time_ns > thread->settled_ns)
        take_name(target, sample->thread_id, thread);
    return thread->name && *thread->name ? thread->name : sample->tid == target->pid ? "MainThread" : "";
}
