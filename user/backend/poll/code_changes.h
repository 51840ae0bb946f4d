/* Tells whether a frame may have been paired with the wrong code object.
 *
 * Frames are copied first and their code after, so in a program that replaces code a frame can get the name
 * of its successor. Code that was described alike before the frames were copied as after is the frame's
 * own. That takes another attempt, which favours stacks that last, so it is asked only where code is
 * changing. */
#pragma once

#include "base/map.h"
#include "bpf/record.h"

/* One reading of a stack has one or more attempts. Both are numbered. */
struct code_changes {
    struct map codes;
    uint64_t reading;
    uint64_t attempt;
    uint64_t first_attempt; /* of this reading */
};

struct code_changes code_changes_make(void);
void code_changes_free(struct code_changes *changes);

/* Each thread has its own `wary_until`, at first 0. */
void code_changes_begin_reading(struct code_changes *changes, uint64_t *wary_until);
/* Takes each description. `salt` tells the process. */
void code_changes_note(struct code_changes *changes, uint64_t salt, const struct code_record *code,
                       size_t size, uint64_t *wary_until);
/* Ends an attempt. False if the thread is new or has lately run replaced code, and the sample has new or
 * replaced code that no earlier attempt of this reading had. */
bool code_changes_confirm(struct code_changes *changes, uint64_t salt, const struct sample_record *sample,
                          uint64_t wary_until);
