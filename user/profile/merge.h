/* Copying one profile into another, whole or changed on the way. */
#pragma once

#include "profile/profile.h"

/* Each hook may be NULL. What it is given has been copied already: its strings are ids in `into`. */
struct merge_hooks {
    /* Changes a frame in place. */
    void (*frame)(void *context, struct profile *into, struct profile_frame *frame);
    /* Changes labels in place, and may set a stack to put beneath all of theirs. False drops their ticks. */
    bool (*labels)(void *context, struct profile *into, struct profile_labels *labels, uint32_t *root);
    void *context;
};

/* Adds the counts and losses of `from`, and widens the time range. Timelines are not copied.
 * Takes time in proportion to `from`. `hooks` may be NULL. */
void profile_merge(struct profile *into, const struct profile *from, const struct merge_hooks *hooks);

/* The same copying, one key at a time, for a caller that goes through a timeline. */
struct profile_copier;
struct profile_copier *profile_copier_create(struct profile *into, const struct profile *from,
                                             const struct merge_hooks *hooks);
void profile_copier_destroy(struct profile_copier *copier);
/* Turns a key of `from` into one of `into`. False if its labels were dropped. */
bool profile_copy_key(struct profile_copier *copier, struct profile_key *key);
