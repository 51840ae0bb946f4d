/* To start over whenever a check fails would favour the stacks that last longest. So the pointer to the
 * running frame, which is a fair sample, is kept, and only the frames are read again until that one is
 * running. */
#include "backend/poll/chain.h"

#include "bpf/record.h"

#define MAX_SNAPSHOTS 24
/* A thread that looks the same so many times over is not moving, and is taken as it is. */
#define SNAPSHOTS_TO_BE_STILL 4
#define MAX_CHAIN_LENGTH (2 * SAMPLE_MAX_FRAMES)
/* A frame can point this far before its code's first instruction. */
#define CODE_UNIT_SIZE 2

/* Where a thread state says that its running frame is. */
struct top {
    uint64_t cframe; /* 3.11 and 3.12 */
    uint64_t frame;
};

struct chain {
    bool is_whole;       /* every frame could be read, down to one that can be a root */
    uint64_t first_live; /* the frame nearest the top from which all are running; or 0 */
    uint64_t root;
    uint64_t fingerprint;
};

static uint64_t word_at(const uint8_t *bytes, uint32_t offset)
{
    uint64_t word;
    memcpy(&word, bytes + offset, sizeof(word));
    return word;
}

static uint64_t read_word(struct snapshot *snapshot, uint64_t address)
{
    uint64_t word;
    return snapshot_read(snapshot, address, &word, sizeof(word)) ? word : 0;
}

static struct top read_top(const struct chain_checker *checker, uint64_t state)
{
    const struct python_layout *layout = checker->layout;
    if (layout->thread.frame != LAYOUT_ABSENT)
        return (struct top){.frame = read_word(checker->snapshot, state + layout->thread.frame)};
    uint64_t cframe = read_word(checker->snapshot, state + layout->thread.cframe);
    return (struct top){cframe, read_word(checker->snapshot, cframe + layout->cframe.current_frame)};
}

static void replace_top(const struct chain_checker *checker, uint64_t state, struct top top)
{
    const struct python_layout *layout = checker->layout;
    if (layout->thread.frame != LAYOUT_ABSENT) {
        snapshot_replace_word(checker->snapshot, state + layout->thread.frame, top.frame);
    } else {
        snapshot_replace_word(checker->snapshot, state + layout->thread.cframe, top.cframe);
        snapshot_replace_word(checker->snapshot, top.cframe + layout->cframe.current_frame, top.frame);
    }
}

static bool has_data_stack(const struct chain_checker *checker)
{
    return checker->layout->frame.owner != LAYOUT_ABSENT;
}

static bool heap_frame_is_live(const struct frame_liveness *liveness, const uint8_t *bytes)
{
    if (liveness->state != LAYOUT_ABSENT)
        return bytes[liveness->state] == liveness->state_executing;
    return word_at(bytes, liveness->reference_count) != 0 && word_at(bytes, liveness->stack_top) == 0;
}

/* A frame that another has partly overwritten points outside its code. */
static bool stack_frame_is_live(const struct chain_checker *checker, const uint8_t *bytes)
{
    const struct python_layout *layout = checker->layout;
    uint64_t code = word_at(bytes, layout->frame.code) & ~(uint64_t)layout->frame.code_tag_mask;
    if (!code)
        return false;
    uint32_t copy = 0;
    if (layout->frame.tlbc_index != LAYOUT_ABSENT)
        memcpy(&copy, bytes + layout->frame.tlbc_index, sizeof(copy));
    if (copy != 0)
        return true;

    uint64_t instruction = word_at(bytes, layout->frame.instruction);
    uint64_t position = instruction + CODE_UNIT_SIZE - (code + layout->code.bytecode);
    if (position / CODE_UNIT_SIZE > read_word(checker->snapshot, code + layout->object.size))
        return false;
    const uint8_t *returns = checker->liveness.return_opcodes;
    uint8_t opcode = 0;
    if (returns[0] && position != 0 && !snapshot_read(checker->snapshot, instruction, &opcode, 1))
        return false;
    return opcode == 0 || (opcode != returns[0] && opcode != returns[1]);
}

static bool is_entry_frame(const struct chain_checker *checker, const uint8_t *bytes)
{
    return has_data_stack(checker) && bytes[checker->layout->frame.owner] >= FRAME_OWNER_FIRST_ENTRY;
}

/* A generator that has yielded has no caller either. */
static bool can_be_root(const struct chain_checker *checker, const uint8_t *bytes)
{
    const struct frame_layout *layout = &checker->layout->frame;
    if (!has_data_stack(checker))
        return heap_frame_is_live(&checker->liveness, bytes);
    if (layout->root_is_entry)
        return is_entry_frame(checker, bytes);
    return bytes[layout->owner] == FRAME_OWNER_THREAD && bytes[layout->is_entry];
}

/* The data stack is copied at one go, so the callers of a running frame there are running too. Frames on the
 * heap lie apart, and each has to show it. */
static void note_liveness(const struct chain_checker *checker, struct chain *chain, uint64_t frame,
                          const uint8_t *bytes)
{
    if (!has_data_stack(checker)) {
        if (!heap_frame_is_live(&checker->liveness, bytes))
            chain->first_live = 0;
        else if (!chain->first_live)
            chain->first_live = frame;
    } else if (!chain->first_live && !is_entry_frame(checker, bytes) && stack_frame_is_live(checker, bytes)) {
        chain->first_live = frame;
    }
}

static struct chain follow(const struct chain_checker *checker, uint64_t frame)
{
    const struct frame_layout *layout = &checker->layout->frame;
    struct chain chain = {0};
    uint8_t bytes[LAYOUT_MAX_FRAME_READ];
    size_t size = MIN(checker->liveness.read_size, sizeof(bytes));
    uint64_t loop_mark = 0;
    for (size_t length = 1; length <= MAX_CHAIN_LENGTH; length++) {
        if (frame % sizeof(uint64_t) || frame == loop_mark ||
            !snapshot_read(checker->snapshot, frame, bytes, size))
            return chain;
        if ((length & (length - 1)) == 0)
            loop_mark = frame;
        note_liveness(checker, &chain, frame, bytes);
        uint32_t position = has_data_stack(checker) ? layout->instruction : layout->lasti;
        uint32_t low_half;
        memcpy(&low_half, bytes + position, sizeof(low_half));
        chain.fingerprint = chain.fingerprint * 31 + (frame ^ word_at(bytes, layout->code)) + low_half;

        uint64_t caller = word_at(bytes, layout->previous);
        if (!caller) {
            chain.root = frame;
            chain.is_whole = can_be_root(checker, bytes);
            return chain;
        }
        frame = caller;
    }
    chain.is_whole = true; /* as far as any walk will go */
    return chain;
}

/* What is left of an entry frame on the C stack can pass for a root, so a new one has to be seen twice. */
static bool has_known_root(const struct chain *chain, uint64_t *root, uint64_t *candidate)
{
    if (chain->root == *candidate)
        *root = chain->root;
    *candidate = chain->root;
    return chain->root == *root;
}

/* The frame that was running has returned for good. On the heap it still names its last caller, and is kept.
 * In the data stack another caller may have taken that one's place, so the time goes to the nearest that
 * runs. */
static uint64_t last_resort(const struct chain_checker *checker, const struct chain *chain, uint64_t frame)
{
    return has_data_stack(checker) ? chain->first_live : frame;
}

static bool settle(const struct chain_checker *checker, uint64_t state, uint64_t *root)
{
    struct top wanted = read_top(checker, state);
    uint64_t fingerprint = 0;
    uint64_t candidate_root = 0;
    size_t alike = 0;
    for (size_t taken = 1;; taken++) {
        struct top top = read_top(checker, state);
        struct chain chain = follow(checker, wanted.frame);
        bool is_alike = top.frame == wanted.frame && (taken == 1 || chain.fingerprint == fingerprint);
        fingerprint = chain.fingerprint;
        alike += is_alike;
        if (alike == taken && (taken == SNAPSHOTS_TO_BE_STILL || (!wanted.frame && taken == 2)))
            return true;

        /* What a later read brings is younger than the rest. */
        bool is_last = taken == MAX_SNAPSHOTS;
        bool is_sound = chain.is_whole && (checker->snapshot->later_reads == 0 || is_last) &&
                        has_known_root(&chain, root, &candidate_root);
        if (is_sound && is_last)
            wanted.frame = last_resort(checker, &chain, wanted.frame);
        if (is_sound && wanted.frame && (is_last || chain.first_live == wanted.frame)) {
            replace_top(checker, state, wanted);
            return true;
        }
        if (is_last || (alike < taken && !chain.fingerprint))
            return false;
        snapshot_retake_frames(checker->snapshot);
    }
}

bool chain_settle(const struct chain_checker *checker, uint64_t state, uint64_t *root)
{
    checker->snapshot->is_reading_frames = true;
    bool is_settled = settle(checker, state, root);
    checker->snapshot->is_reading_frames = false;
    return is_settled;
}
