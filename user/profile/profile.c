#include "profile/profile.h"

#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"

struct profile *profile_create(enum profile_mode mode, uint32_t rate)
{
    struct profile *profile = xcalloc(1, sizeof(*profile));
    profile->info = (struct profile_info){.mode = mode, .rate = rate};
    profile->stacks = trie_make();
    profile->counts = MAP_OF(struct profile_key, uint64_t);
    profile_add_string(profile, bytes_of_string(""));
    return profile;
}

void profile_destroy(struct profile *profile)
{
    if (!profile)
        return;
    intern_free(&profile->strings);
    intern_free(&profile->frames);
    trie_free(&profile->stacks);
    intern_free(&profile->label_sets);
    map_free(&profile->counts);
    if (profile->timeline)
        fclose(profile->timeline);
    free(profile);
}

uint32_t profile_add_string(struct profile *profile, struct bytes text)
{
    uint32_t id;
    if (intern_find(&profile->strings, text, &id))
        return id;
    struct buffer valid = {0};
    text_add_valid(&valid, text);
    id = intern_add(&profile->strings, buffer_bytes(&valid));
    buffer_free(&valid);
    return id;
}

uint32_t profile_add_frame(struct profile *profile, const struct profile_frame *frame)
{
    return intern_add(&profile->frames, bytes_of(frame, sizeof(*frame)));
}

uint32_t profile_add_marker(struct profile *profile, const char *name)
{
    struct profile_frame frame = {
        .kind = PROFILE_FRAME_MARKER,
        .name = profile_add_string(profile, bytes_of_string(name)),
    };
    return profile_add_frame(profile, &frame);
}

uint32_t profile_add_stack(struct profile *profile, uint32_t caller, uint32_t frame)
{
    return trie_child(&profile->stacks, caller, frame);
}

uint32_t profile_add_labels(struct profile *profile, const struct profile_labels *labels)
{
    return intern_add(&profile->label_sets, bytes_of(labels, sizeof(*labels)));
}

void profile_add_event(struct profile *profile, const struct profile_event *event)
{
    uint64_t *ticks = map_insert(&profile->counts, &event->key, NULL);
    *ticks += event->ticks;
    profile->info.ticks += event->ticks;
    if (profile->timeline)
        fwrite(event, sizeof(*event), 1, profile->timeline); /* a failure sticks, for profile_replay */
}

const char *profile_string(const struct profile *profile, uint32_t id)
{
    return intern_string(&profile->strings, id);
}

const struct profile_frame *profile_frame(const struct profile *profile, uint32_t id)
{
    return (const void *)intern_get(&profile->frames, id).data;
}

struct profile_stack profile_stack(const struct profile *profile, uint32_t id)
{
    struct trie_node node = trie_node(&profile->stacks, id);
    return (struct profile_stack){.caller = node.parent, .frame = node.label};
}

const struct profile_labels *profile_labels(const struct profile *profile, uint32_t id)
{
    return (const void *)intern_get(&profile->label_sets, id).data;
}

void profile_keep_timeline(struct profile *profile, FILE *spill)
{
    profile->timeline = spill;
}

bool profile_replay(const struct profile *profile, void (*visit)(void *, const struct profile_event *),
                    void *context, struct error *error)
{
    FILE *spill = profile->timeline;
    if (!spill)
        return true;
    errno = ENOSPC; /* the likely cause of a write that failed earlier */
    if (!ferror(spill) && fseek(spill, 0, SEEK_SET) == 0) {
        struct profile_event event;
        while (fread(&event, sizeof(event), 1, spill) == 1)
            visit(context, &event);
        if (!ferror(spill) && fseek(spill, 0, SEEK_END) == 0)
            return true;
    }
    fail(error, ERROR_FAILED, "cannot keep the timeline in a temporary file: %s", strerror(errno));
    return error_remedy(error, "Free some space, or point TMPDIR at a larger disk.");
}

size_t profile_memory(const struct profile *profile)
{
    return sizeof(*profile) + profile->strings.memory + profile->frames.memory +
           trie_memory(&profile->stacks) + profile->label_sets.memory + map_memory(&profile->counts);
}

const char *profile_mode_name(enum profile_mode mode)
{
    static const char *const names[MODE_COUNT] = {
        [MODE_CPU] = "cpu",           [MODE_WALL] = "wall",           [MODE_GIL] = "gil",
        [MODE_GIL_WAIT] = "gil-wait", [MODE_EXCEPTION] = "exception",
    };
    return names[mode];
}

const char *profile_loss_name(enum loss_reason reason)
{
    static const char *const names[LOSS_REASON_COUNT] = {
        [LOSS_BUFFER_FULL] = "buffer_full",
        [LOSS_UNREADABLE] = "unreadable",
        [LOSS_TORN] = "torn",
        [LOSS_LATE] = "late",
        [LOSS_TRUNCATED] = "truncated",
        [LOSS_UNKNOWN_FRAME] = "unknown_frame",
        [LOSS_NATIVE_UNWIND] = "native_unwind",
        [LOSS_WAIT_MISSED] = "wait_missed",
        [LOSS_PROCESS_MISSED] = "process_missed",
    };
    return names[reason];
}
