/* Gives a raw Python frame its name, file and line. */
#pragma once

#include "profile/profile.h"
#include "session/sources.h"
#include "session/target.h"

struct frame_namer;

/* Each new file is added to `sources`, which is borrowed and may be NULL. */
struct frame_namer *frame_namer_create(struct sources *sources);
/* Accepts NULL. */
void frame_namer_destroy(struct frame_namer *namer);

/* Sets `id` to a frame of the profile, or to HIDDEN_FRAME for one that Python would not show. Code that the
 * backend could not describe is read from the process now. False if that fails too. */
bool frame_namer_name(struct frame_namer *namer, struct target *target, const struct frame_record *raw,
                      struct profile *profile, uint32_t *id);
