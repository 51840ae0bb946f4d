/* How the userspace backend reads a chain of frames that changes under it. */
#include <stdlib.h>

#include "simulation.h"
#include "unit.h"

#include "python/read/chain.h"

TEST(a_snapshot_reads_as_the_process_does_and_repeats_in_one_call)
{
    struct simulation *simulation = simulate();
    struct snapshot snapshot = {0};
    struct read_plan plan = {0};
    for (uint64_t walk = 0; walk < 400; walk++) {
        uint64_t seed = walk;
        for (size_t i = 0; i < sizeof(simulation->memory); i += 7)
            simulation->memory[i] = (uint8_t)random_below(&seed, 256);
        simulation->reads = 0;
        snapshot_take(&snapshot, &simulation->base, &plan);
        bool was_all_mapped = true;
        seed = walk / 2;
        for (int i = 0; i < 4; i++) {
            uint8_t data[2 * PAGE];
            uint64_t address = BASE - 64 + random_below(&seed, sizeof(simulation->memory));
            size_t size = 1 + random_below(&seed, i ? 100 : sizeof(data));
            bool was_read = snapshot_read(&snapshot, address, data, size);
            assert_int_equal(was_read, simulation_is_mapped(address, size));
            if (was_read)
                assert_memory_equal(data, simulation->memory + (address - BASE), size);
            was_all_mapped &= was_read;
        }
        if (walk % 2 && was_all_mapped)
            assert_int_equal(simulation->reads, 1);
    }
    snapshot_free(&snapshot);
    read_plan_free(&plan);
    free(simulation);
}

/* A thread of Python 3.13: an entry frame, `main`, and one more frame above that. */
enum {
    STATE = BASE,
    ENTRY = BASE + 512,
    MAIN = BASE + 1024,
    TOP = BASE + 1536,
    MAIN_CODE = BASE + 2048,
    CALLEE_CODE = BASE + 2560,
};

static const struct python_layout layout = {
    .thread = {.frame = 0},
    .frame = {.read_size = 72,
              .previous = 8,
              .instruction = 56,
              .owner = 70,
              .is_entry = LAYOUT_ABSENT,
              .tlbc_index = LAYOUT_ABSENT,
              .root_is_entry = 1},
    .code = {.bytecode = 200},
    .object = {.size = 16},
};
#define STACK_TOP 64
#define RETURN_VALUE 36
#define RETURN_OFFSET 20

static void put(struct simulation *simulation, uint64_t address, uint64_t value, size_t size)
{
    memcpy(simulation->memory + (address - BASE), &value, size);
}

static void put_frame(struct simulation *simulation, uint64_t frame, uint64_t code, uint64_t offset,
                      bool is_calling)
{
    put(simulation, frame, code, 8);
    put(simulation, frame + layout.frame.previous, frame - 512, 8);
    put(simulation, frame + layout.frame.instruction, code + layout.code.bytecode + offset, 8);
    put(simulation, frame + STACK_TOP, is_calling ? 0 : UINT32_MAX, 4);
    put(simulation, code + layout.object.size, 50, 8);
    put(simulation, code + layout.code.bytecode + RETURN_OFFSET, RETURN_VALUE, 1);
}

static void move_on(struct simulation *simulation)
{
    if (simulation->reads > 1)
        put(simulation, STATE, MAIN, 8);
}

/* The running frame that is settled on, when the pointer was caught at TOP and is not there afterwards. */
static uint64_t settle(struct chain_memory *memory, uint64_t main_offset, bool main_is_calling,
                       uint64_t top_offset)
{
    struct simulation *simulation = simulate();
    put(simulation, STATE, TOP, 8);
    put(simulation, ENTRY + layout.frame.owner, FRAME_OWNER_FIRST_ENTRY, 1);
    put_frame(simulation, MAIN, MAIN_CODE, main_offset, main_is_calling);
    put_frame(simulation, TOP, CALLEE_CODE, top_offset, false);
    simulation->after_read = move_on;

    struct snapshot snapshot = {0};
    struct read_plan plan = {0};
    struct python_build build = {.version = 0x030d00f0};
    struct chain_checker checker = {&snapshot, &layout, python_frame_liveness(&build, &layout),
                                    memory,    0,       false};
    snapshot_take(&snapshot, &simulation->base, &plan);
    assert_true(chain_settle(&checker, STATE, &(uint64_t){ENTRY}));
    uint64_t top = snapshot_read_word(&snapshot, STATE);
    snapshot_free(&snapshot);
    read_plan_free(&plan);
    free(simulation);
    return top;
}

TEST(a_popped_frame_is_kept_only_under_the_call_that_made_it)
{
    struct chain_memory memory = {0};
    assert_int_equal(settle(&memory, 4, true, RETURN_OFFSET), MAIN);
    assert_int_equal(settle(&memory, 4, true, 2), TOP);
    assert_int_equal(settle(&memory, 4, true, RETURN_OFFSET), TOP);
    assert_int_equal(settle(&memory, 8, true, RETURN_OFFSET), MAIN);
    /* Popped by an exception, and partly overwritten. */
    assert_int_equal(settle(&memory, 8, false, 2), MAIN);
    assert_int_equal(settle(&memory, 8, true, 400), MAIN);
    assert_int_equal(settle(&memory, 4, true, 400), MAIN);
}

/* Two threads of Python 3.8, each with a root, and a frame that the first is about to return from. */
enum {
    OWN_ROOT = BASE + 512,
    OTHER_ROOT = BASE + 1024,
    PASSED_ON = BASE + 1536,
};

TEST(a_frame_that_passes_to_another_thread_does_not_bring_its_stack)
{
    struct python_build build = {.version = 0x030800f0};
    struct python_layout real = layout_of(build.version);
    struct frame_liveness liveness = python_frame_liveness(&build, &real);
    struct chain_memory memory = {0};
    for (uint64_t known_root = 0; known_root <= OWN_ROOT; known_root += OWN_ROOT) {
        struct simulation *simulation = simulate();
        for (uint64_t frame = OWN_ROOT; frame <= PASSED_ON; frame += 512)
            put(simulation, frame + liveness.state, liveness.state_executing, 1);
        put(simulation, STATE + real.thread.frame, PASSED_ON, 8);
        put(simulation, PASSED_ON + real.frame.previous, OWN_ROOT, 8);

        struct snapshot snapshot = {0};
        struct read_plan plan = {0};
        struct chain_checker checker = {&snapshot, &real, liveness, &memory, 0, true};
        snapshot_take(&snapshot, &simulation->base, &plan);
        snapshot_read_word(&snapshot, STATE + real.thread.frame);
        put(simulation, STATE + real.thread.frame, OWN_ROOT, 8);
        put(simulation, PASSED_ON + real.frame.previous, OTHER_ROOT, 8);

        uint64_t root = known_root;
        assert_false(chain_settle(&checker, STATE, &root));
        assert_int_equal(root, OWN_ROOT);
        snapshot_take(&snapshot, &simulation->base, &plan);
        assert_true(chain_settle(&checker, STATE, &root));
        assert_int_equal(snapshot_read_word(&snapshot, STATE + real.thread.frame), OWN_ROOT);
        snapshot_free(&snapshot);
        read_plan_free(&plan);
        free(simulation);
    }
}

#define LINK_COUNT 100
#define LINK_SIZE 128

/* Follows a list of frames of the given Python, or of other things that are linked in the same way. */
static size_t follow_links(uint32_t version, bool are_frames)
{
    struct python_build build = {.version = version};
    struct python_layout real = layout_of(version);
    struct simulation *simulation = simulate();
    for (uint64_t i = 0, link = BASE; i < LINK_COUNT; i++, link += LINK_SIZE) {
        put(simulation, link + real.frame.code, MAIN_CODE, 8);
        if (real.frame.owner == LAYOUT_ABSENT)
            put(simulation, link + real.object.type, are_frames ? HOLE : HOLE + i % 3 * 8, 8);
        else
            put(simulation, link + real.frame.instruction, are_frames ? MAIN_CODE + real.code.bytecode : i,
                8);
        put(simulation, link + real.frame.previous, i + 1 < LINK_COUNT ? link + LINK_SIZE : 0, 8);
    }
    struct snapshot snapshot = {0};
    struct read_plan plan = {0};
    struct chain_memory memory = {0};
    struct chain_checker checker = {&snapshot, &real, python_frame_liveness(&build, &real),
                                    &memory,   0,     false};
    snapshot_take(&snapshot, &simulation->base, &plan);
    struct chain chain = chain_follow(&checker, BASE, true);
    assert_true(are_frames || !chain.is_whole);
    snapshot_free(&snapshot);
    read_plan_free(&plan);
    free(simulation);
    return chain.length;
}

TEST(a_list_of_other_things_is_not_followed_far)
{
    for (uint32_t minor = 6; minor <= 12; minor++) {
        uint32_t version = 0x030000f0 | minor << 16;
        assert_int_equal(follow_links(version, true), LINK_COUNT);
        assert_in_range(follow_links(version, false), 1, 10);
    }
}

RUN_TESTS(cmocka_unit_test(a_snapshot_reads_as_the_process_does_and_repeats_in_one_call),
          cmocka_unit_test(a_popped_frame_is_kept_only_under_the_call_that_made_it),
          cmocka_unit_test(a_frame_that_passes_to_another_thread_does_not_bring_its_stack),
          cmocka_unit_test(a_list_of_other_things_is_not_followed_far))
