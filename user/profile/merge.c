#include "profile/merge.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/vector.h"

struct copied_labels {
    bool is_copied;
    bool is_kept;
    uint32_t id;
    uint32_t root;
};

struct rooted_stack {
    uint32_t root;  /* in `into` */
    uint32_t stack; /* in `from` */
};

struct profile_copier {
    struct profile *into;
    const struct profile *from;
    struct merge_hooks hooks;
    uint32_t *frames; /* the copy's id plus one */
    struct copied_labels *labels;
    struct map stacks;  /* struct rooted_stack to the copy's id */
    struct vector path; /* scratch: stacks still to copy, leaf first */
};

struct profile_copier *profile_copier_create(struct profile *into, const struct profile *from,
                                             const struct merge_hooks *hooks)
{
    struct profile_copier *copier = xcalloc(1, sizeof(*copier));
    *copier = (struct profile_copier){
        .into = into,
        .from = from,
        .hooks = hooks ? *hooks : (struct merge_hooks){0},
        .frames = xcalloc(from->frames.count, sizeof(*copier->frames)),
        .labels = xcalloc(from->label_sets.count, sizeof(*copier->labels)),
        .stacks = MAP_OF(struct rooted_stack, uint32_t),
        .path = VECTOR_OF(uint32_t),
    };
    return copier;
}

void profile_copier_destroy(struct profile_copier *copier)
{
    if (!copier)
        return;
    free(copier->frames);
    free(copier->labels);
    map_free(&copier->stacks);
    vector_free(&copier->path);
    free(copier);
}

static void copy_string(struct profile_copier *copier, uint32_t *id)
{
    if (*id != EMPTY_STRING)
        *id = intern_add(&copier->into->strings, intern_get(&copier->from->strings, *id));
}

static uint32_t copy_frame(struct profile_copier *copier, uint32_t id)
{
    if (!copier->frames[id]) {
        struct profile_frame frame = *profile_frame(copier->from, id);
        copy_string(copier, &frame.name);
        copy_string(copier, &frame.file);
        copy_string(copier, &frame.short_file);
        copy_string(copier, &frame.library);
        copy_string(copier, &frame.build_id);
        if (copier->hooks.frame)
            copier->hooks.frame(copier->hooks.context, copier->into, &frame);
        copier->frames[id] = profile_add_frame(copier->into, &frame) + 1;
    }
    return copier->frames[id] - 1;
}

static const struct copied_labels *copy_labels(struct profile_copier *copier, uint32_t id)
{
    struct copied_labels *copy = &copier->labels[id];
    if (copy->is_copied)
        return copy;
    struct profile_labels labels = *profile_labels(copier->from, id);
    copy_string(copier, &labels.command_line);
    copy_string(copier, &labels.thread_name);
    copy_string(copier, &labels.container);
    copy_string(copier, &labels.pod);
    copy->is_copied = true;
    copy->is_kept = !copier->hooks.labels ||
                    copier->hooks.labels(copier->hooks.context, copier->into, &labels, &copy->root);
    if (copy->is_kept)
        copy->id = profile_add_labels(copier->into, &labels);
    return copy;
}

static uint32_t copy_stack(struct profile_copier *copier, struct rooted_stack at)
{
    uint32_t copy = at.root;
    for (; at.stack != EMPTY_STACK; at.stack = profile_stack(copier->from, at.stack).caller) {
        const uint32_t *known = map_find(&copier->stacks, &at);
        if (known) {
            copy = *known;
            break;
        }
        *(uint32_t *)vector_push(&copier->path) = at.stack;
    }
    while (copier->path.count) {
        at.stack = *(uint32_t *)vector_at(&copier->path, --copier->path.count);
        uint32_t frame = copy_frame(copier, profile_stack(copier->from, at.stack).frame);
        copy = profile_add_stack(copier->into, copy, frame);
        *(uint32_t *)map_insert(&copier->stacks, &at, NULL) = copy;
    }
    return copy;
}

bool profile_copy_key(struct profile_copier *copier, struct profile_key *key)
{
    const struct copied_labels *labels = copy_labels(copier, key->labels);
    if (!labels->is_kept)
        return false;
    key->stack = copy_stack(copier, (struct rooted_stack){labels->root, key->stack});
    key->labels = labels->id;
    return true;
}

static void merge_info(struct profile_info *into, const struct profile_info *from)
{
    if (into->start_ns && from->start_ns) {
        uint64_t end = MAX(into->start_ns + into->duration_ns, from->start_ns + from->duration_ns);
        into->start_ns = MIN(into->start_ns, from->start_ns);
        into->duration_ns = end - into->start_ns;
    } else {
        into->start_ns = MAX(into->start_ns, from->start_ns);
        into->duration_ns += from->duration_ns;
    }
    into->gil_ticks += from->gil_ticks;
    for (int reason = 0; reason < LOSS_REASON_COUNT; reason++)
        into->losses[reason] += from->losses[reason];
}

void profile_merge(struct profile *into, const struct profile *from, const struct merge_hooks *hooks)
{
    struct profile_copier *copier = profile_copier_create(into, from, hooks);
    for (struct map_entry at = {0}; map_next(&from->counts, &at);) {
        struct profile_event event = {.key = *(const struct profile_key *)at.key,
                                      .ticks = *(uint64_t *)at.value};
        if (profile_copy_key(copier, &event.key))
            profile_add_event(into, &event);
    }
    profile_copier_destroy(copier);
    merge_info(&into->info, &from->info);
}
