#include "backend/poll/code_changes.h"

#include "base/hash.h"

/* A change is forgotten after so many readings. */
#define WARY_READINGS 64
#define MOST_CODES 16384

struct code_key {
    uint64_t salt;
    uint64_t address;
};

struct code_history {
    uint64_t first_attempt;   /* in which this identity was seen */
    uint64_t sampled_attempt; /* the first of the latest reading to have it in its sample */
    uint64_t wary_until;      /* a reading */
    uint64_t description;     /* its hash: a version outlasts the names of a dead code object */
    uint32_t identity;
};

struct code_changes code_changes_make(void)
{
    return (struct code_changes){.codes = MAP_OF(struct code_key, struct code_history)};
}

void code_changes_free(struct code_changes *changes)
{
    map_free(&changes->codes);
}

void code_changes_begin_reading(struct code_changes *changes, uint64_t *wary_until)
{
    if (changes->codes.count >= MOST_CODES)
        map_free(&changes->codes);
    changes->reading++;
    changes->first_attempt = ++changes->attempt;
    if (!*wary_until)
        *wary_until = changes->reading + WARY_READINGS;
}

void code_changes_note(struct code_changes *changes, uint64_t salt, const struct code_record *code,
                       size_t size, uint64_t *wary_until)
{
    uint64_t description = hash_bytes(bytes_of(code, size));
    bool is_new;
    struct code_history *history =
        map_insert(&changes->codes, &(struct code_key){salt, code->address}, &is_new);
    if (!is_new && history->description == description)
        return;
    *history = (struct code_history){
        .first_attempt = changes->attempt, .description = description, .identity = code->identity};
    if (!is_new)
        *wary_until = history->wary_until = changes->reading + WARY_READINGS;
}

static bool confirm_frame(struct code_changes *changes, uint64_t salt, const struct frame_record *frame)
{
    struct code_history *history = map_find(&changes->codes, &(struct code_key){salt, frame->address});
    if (!history || history->identity != frame->identity)
        return !history && frame->identity;
    if (history->sampled_attempt >= changes->first_attempt && history->sampled_attempt < changes->attempt)
        return true;
    history->sampled_attempt = changes->attempt;
    return changes->reading >= history->wary_until && history->first_attempt != changes->attempt;
}

bool code_changes_confirm(struct code_changes *changes, uint64_t salt, const struct sample_record *sample,
                          uint64_t wary_until)
{
    bool is_confirmed = true;
    const struct frame_record *frames = (const void *)(sample + 1);
    for (uint32_t i = 0; changes->reading < wary_until && i < sample->frame_count; i++)
        if (frame_kind_of(&frames[i]) <= FRAME_GENERATOR_CODE)
            is_confirmed &= confirm_frame(changes, salt, &frames[i]);
    changes->attempt++;
    return is_confirmed;
}
