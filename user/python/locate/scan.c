#include "python/locate/scan.h"

#include "python/locate/sweep.h"

#define MAX_DATA_SCAN (UINT64_C(64) << 20)
#define MAX_HEAP_SCAN (UINT64_C(64) << 20)
/* The main interpreter is among the first things allocated, so it is near the start of its region. */
#define MAX_REGION_SCAN (UINT64_C(8) << 20)
/* How far apart the variables of one source file may be. */
#define NEIGHBOURHOOD (8 * WORD_SIZE)

static bool is_pointer(const struct scan *scan, uint64_t word)
{
    const struct process_region *region =
        word && word % WORD_SIZE == 0 ? process_find_region(scan->regions, word) : NULL;
    return region && region->writable;
}

static bool is_in_image(const struct scan *scan, uint64_t address)
{
    for (size_t i = 0; i < scan->data_count; i++) {
        if (address - scan->data[i].address < scan->data[i].size)
            return true;
    }
    return false;
}

/* The word at an offset from the piece's word `index`; 0 past the end. */
static uint64_t field(const struct sweep *sweep, size_t index, size_t offset)
{
    index += offset / WORD_SIZE;
    return index < sweep->bytes.size / WORD_SIZE ? sweep->words[index] : 0;
}

static bool has_lone_head(const struct scan *scan)
{
    return scan->probe.layout->runtime.interpreters_head == LAYOUT_ABSENT;
}

/* Up to 3.6 an interpreter and a thread state point at each other alike, and so do the nodes of other
 * lists. Only an interpreter has `sys.modules` behind that pointer. */
static bool has_modules(struct scan *scan, uint64_t interpreter)
{
    return probe_holds_dict(&scan->probe,
                            interpreter + scan->probe.layout->interpreter.threads_head + WORD_SIZE);
}

/* These return the number of interpreters that the word heads, or 0. */

static uint32_t judge_lone_head(struct scan *scan, const struct sweep *sweep, size_t index)
{
    uint64_t newest = sweep->words[index];
    if (is_in_image(scan, newest) || !is_pointer(scan, newest) || !has_modules(scan, newest))
        return 0;
    struct interpreters list = probe_interpreters(&scan->probe, sweep->address + index * WORD_SIZE);
    return list.state == INTERPRETERS_LIVE ? list.count : 0;
}

/* In `_PyRuntime`, the head is followed by the main interpreter and by the next id to give out. */
static uint32_t judge_runtime_head(struct scan *scan, const struct sweep *sweep, size_t index)
{
    uint64_t oldest = field(sweep, index, WORD_SIZE);
    uint64_t next_id = field(sweep, index, 2 * WORD_SIZE);
    uint64_t id;
    if (next_id == 0 || next_id > INT32_MAX || !is_pointer(scan, sweep->words[index]) ||
        !is_pointer(scan, oldest) ||
        !probe_word(&scan->probe, oldest + scan->probe.layout->interpreter.id, &id) || id != 0)
        return 0;
    struct interpreters list = probe_interpreters(&scan->probe, sweep->address + index * WORD_SIZE);
    return list.state == INTERPRETERS_LIVE && list.oldest == oldest ? list.count : 0;
}

uint64_t scan_data(struct scan *scan)
{
    /* Other variables point to the main interpreter too, but only the head leads to all of them. */
    uint64_t best = 0;
    uint32_t best_count = 0;
    uint64_t budget = MAX_DATA_SCAN;
    struct image_memory source = process_memory(scan->probe.process);
    struct sweep sweep;
    for (size_t i = 0; i < scan->data_count; i++) {
        for (sweep_start(&sweep, source, scan->data[i], &budget);
             scan->probe.reads_left && sweep_next(&sweep);) {
            for (size_t index = 0; index < sweep.size / WORD_SIZE; index++) {
                uint32_t count = has_lone_head(scan) ? judge_lone_head(scan, &sweep, index)
                                                     : judge_runtime_head(scan, &sweep, index);
                if (count > best_count) {
                    best = sweep.address + index * WORD_SIZE;
                    best_count = count;
                }
            }
        }
    }
    return best;
}

static bool holds_thread(struct scan *scan, uint64_t address)
{
    uint64_t thread;
    uint64_t interpreter;
    return probe_word(&scan->probe, address, &thread) && is_pointer(scan, thread) &&
           probe_word(&scan->probe, thread + scan->probe.layout->thread.interpreter, &interpreter) &&
           has_modules(scan, interpreter) && probe_has_thread(&scan->probe, interpreter, thread);
}

uint64_t scan_current_thread(struct scan *scan, uint64_t head)
{
    for (uint64_t distance = WORD_SIZE; distance <= NEIGHBOURHOOD; distance += WORD_SIZE) {
        if (holds_thread(scan, head - distance))
            return head - distance;
        if (holds_thread(scan, head + distance))
            return head + distance;
    }
    return 0;
}

static bool is_oldest_thread(struct scan *scan, const struct sweep *sweep, size_t index)
{
    const struct thread_layout *layout = &scan->probe.layout->thread;
    uint64_t interpreter = field(sweep, index, layout->interpreter);
    uint64_t id = field(sweep, index, layout->thread_id);
    if (field(sweep, index, layout->next) || !id || !is_pointer(scan, interpreter))
        return false;
    if (layout->id_size == WORD_SIZE && !is_pointer(scan, id)) /* a pthread_t */
        return false;
    uint64_t thread = sweep->address + index * WORD_SIZE;
    if (!probe_has_thread(&scan->probe, interpreter, thread) || !probe_runs_code(&scan->probe, thread))
        return false;
    return probe_interpreters(&scan->probe, thread + layout->interpreter).count == 1;
}

static uint64_t scan_for_thread(struct scan *scan, struct image_range range, uint64_t *budget)
{
    struct sweep sweep;
    sweep_start(&sweep, process_memory(scan->probe.process), range, budget);
    while (scan->probe.reads_left && sweep_next(&sweep)) {
        for (size_t index = 0; index < sweep.size / WORD_SIZE; index++) {
            if (is_oldest_thread(scan, &sweep, index))
                return sweep.address + index * WORD_SIZE + scan->probe.layout->thread.interpreter;
        }
    }
    return 0;
}

uint64_t scan_heap(struct scan *scan)
{
    uint64_t budget = MAX_HEAP_SCAN;
    uint64_t found = 0;
    /* From 3.11 the first thread state is a static variable. */
    for (size_t i = 0; !found && i < scan->data_count; i++)
        found = scan_for_thread(scan, scan->data[i], &budget);
    for (size_t i = 0; !found && i < scan->regions->count; i++) {
        const struct process_region *region = vector_at(scan->regions, i);
        struct image_range range = {region->start, MIN(region->end - region->start, MAX_REGION_SCAN)};
        if (region->writable && region->anonymous)
            found = scan_for_thread(scan, range, &budget);
    }
    return found;
}
