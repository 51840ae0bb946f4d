#include "format/timeline.h"

#include <inttypes.h>

#include "format/label.h"

/* Events lie on disk with all threads mixed. Each pass over them streams one track and holds the next few. */
#define MOST_HELD_SPANS ((size_t)512 * 1024)
#define MOST_LANES 1024
/* Past any id that Linux hands out. */
#define FIRST_MADE_UP_TID (UINT64_C(1) << 30)
/* An event may reach this far back into its track before it counts as concurrent. */
#define OVERLAP_NS (100 * NS_PER_MS)
#define OVERLAP_TICKS 4

struct lane_key {
    uint64_t tid;
    uint32_t pid;
    uint32_t lane;
};

struct lane {
    struct lane_key key;
    uint32_t labels;
    uint32_t recent; /* in lane 0: the further lane that the thread used last */
    uint64_t end_ns; /* of what this pass has seen */
    uint64_t final_end_ns;
    size_t span_count;
    struct vector held; /* struct span */
};

struct walk {
    const struct profile *profile;
    const struct timeline_visitor *visitor;
    void *context;
    struct vector samples; /* stand in for a timeline that was not kept */
    struct map indexes;    /* struct lane_key to an index in `lanes` */
    struct vector lanes;
    size_t first, end; /* the lanes of this pass; none while counting */
};

static size_t lane_index(struct walk *walk, struct lane_key key, uint32_t labels)
{
    bool added;
    size_t *index = map_insert(&walk->indexes, &key, &added);
    if (added) {
        *index = walk->lanes.count;
        *(struct lane *)vector_push(&walk->lanes) =
            (struct lane){.key = key, .labels = labels, .held = VECTOR_OF(struct span)};
    }
    return *index;
}

static struct lane *lane_at(const struct walk *walk, size_t index)
{
    return vector_at(&walk->lanes, index);
}

static bool has_room(const struct walk *walk, struct lane_key key, uint32_t lane, uint64_t start_ns)
{
    key.lane = lane;
    const size_t *index = map_find(&walk->indexes, &key);
    uint64_t overlap_ns = MAX(OVERLAP_NS, format_ticks_to_ns(OVERLAP_TICKS, walk->profile->info.rate));
    return !index || lane_at(walk, *index)->end_ns <= start_ns + overlap_ns;
}

/* Waiting tasks come round in the same order every tick, so taking the lanes in turn keeps each in its own.
 */
static size_t choose_lane(struct walk *walk, uint32_t labels_id, uint64_t start_ns)
{
    const struct profile_labels *labels = profile_labels(walk->profile, labels_id);
    struct lane_key key = {.tid = labels->tid, .pid = labels->pid};
    size_t own = lane_index(walk, key, labels_id);
    if (!walk->profile->timeline || walk->profile->info.mode != MODE_WALL ||
        has_room(walk, key, 0, start_ns)) {
        lane_at(walk, own)->recent = 0;
        return own;
    }
    key.lane = has_room(walk, key, 1, start_ns) ? 1 : lane_at(walk, own)->recent % MOST_LANES + 1;
    lane_at(walk, own)->recent = key.lane;
    return lane_index(walk, key, labels_id);
}

static void take_event(void *context, const struct profile_event *event)
{
    struct walk *walk = context;
    if (!event->ticks)
        return;
    uint32_t rate = walk->profile->info.rate;
    uint64_t length_ns = format_ticks_to_ns(event->ticks, rate);
    uint64_t start_ns = event->time_ns - MIN(length_ns, event->time_ns);
    size_t index = choose_lane(walk, event->key.labels, start_ns);
    struct lane *lane = lane_at(walk, index);
    /* Timers jitter. A gap of under a tick is not idleness, and would chop every frame into pieces. */
    if (start_ns < lane->end_ns + format_ticks_to_ns(1, rate))
        start_ns = lane->end_ns;
    lane->end_ns = start_ns + length_ns;
    struct span span = {start_ns, lane->end_ns, event->ticks, event->key.stack};
    if (walk->end == 0) {
        lane->span_count++;
        lane->final_end_ns = lane->end_ns;
        if (profile_labels(walk->profile, event->key.labels)->thread_name != EMPTY_STRING)
            lane->labels = event->key.labels;
    } else if (index == walk->first) {
        walk->visitor->span(walk->context, &span);
    } else if (index > walk->first && index < walk->end) {
        *(struct span *)vector_push(&lane->held) = span;
    }
}

static bool run_pass(struct walk *walk, struct error *error)
{
    for (size_t i = 0; i < walk->lanes.count; i++)
        lane_at(walk, i)->end_ns = lane_at(walk, i)->recent = 0;
    for (size_t i = 0; i < walk->samples.count; i++)
        take_event(walk, vector_at(&walk->samples, i));
    return profile_replay(walk->profile, take_event, walk, error);
}

static bool visit_track(struct walk *walk, size_t index, struct error *error)
{
    struct lane *lane = lane_at(walk, index);
    const struct profile_labels *labels = profile_labels(walk->profile, lane->labels);
    struct buffer name = {0}, process_name = {0};
    if (labels->tid || labels->thread_name)
        label_add_thread(&name, walk->profile, labels);
    else
        buffer_add_string(&name, "all threads");
    if (lane->key.lane)
        buffer_printf(&name, " +%" PRIu32, lane->key.lane);
    if (labels->pid)
        label_add_process(&process_name, walk->profile, labels);
    else
        buffer_add_string(&process_name, "Python");
    struct track track = {
        .index = index,
        .labels = labels,
        .name = buffer_string(&name),
        .process_name = buffer_string(&process_name),
        .tid = labels->tid && !lane->key.lane ? labels->tid : FIRST_MADE_UP_TID + index,
        .end_ns = lane->final_end_ns,
    };
    walk->visitor->begin(walk->context, &track);
    bool ok = index != walk->first || run_pass(walk, error);
    for (size_t i = 0; i < lane->held.count; i++)
        walk->visitor->span(walk->context, vector_at(&lane->held, i));
    walk->visitor->end(walk->context, &track);
    vector_free(&lane->held);
    buffer_free(&name);
    buffer_free(&process_name);
    return ok;
}

static void plan_pass(struct walk *walk)
{
    walk->first = walk->end++;
    for (size_t held = 0; walk->end < walk->lanes.count; walk->end++) {
        held += lane_at(walk, walk->end)->span_count;
        if (held > MOST_HELD_SPANS)
            break;
    }
}

bool timeline_visit(const struct profile *profile, const struct timeline_visitor *visitor, void *context,
                    struct error *error)
{
    struct walk walk = {
        .profile = profile,
        .visitor = visitor,
        .context = context,
        .samples = profile->timeline ? VECTOR_OF(struct profile_event) : format_list_samples(profile),
        .indexes = MAP_OF(struct lane_key, size_t),
        .lanes = VECTOR_OF(struct lane),
    };
    bool ok = run_pass(&walk, error);
    for (size_t index = 0; ok && index < walk.lanes.count; index++) {
        if (index == walk.end)
            plan_pass(&walk);
        ok = visit_track(&walk, index, error);
    }
    for (size_t index = 0; index < walk.lanes.count; index++)
        vector_free(&lane_at(&walk, index)->held);
    vector_free(&walk.samples);
    map_free(&walk.indexes);
    vector_free(&walk.lanes);
    return ok;
}
