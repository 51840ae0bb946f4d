#include "unit.h"

#include "python/layout_table.h"
#include "python/linetable.h"

#define WORD_COUNT (DEBUG_OFFSETS_MAX_SIZE / 8)

/* The start of `_PyRuntime` in a running CPython 3.13.0 on x86-64 Linux. */
static const uint64_t real_offsets[WORD_COUNT] = {
    /* clang-format off */
    0x7970677562656478, 0x30d00f0, 0, 283320, 608, 632, 194968, 7272, 7264, 7344, 7400, 7656, 7640, 7648,
    16, 7752, 0, 7768, 7760, 304, 0, 8, 16, 72, 152, 160, 232, 32, 80, 8, 0, 56, 72, 70, 208, 112, 120, 128,
    136, 68, 52, 96, 104, 200, 16, 8, 416, 24, 88, 168, 32, 24, 16, 40, 24, 16, 48, 32, 40, 24, 16, 32, 16,
    24, 40, 16, 32, 64, 32, 16, 40, 240, 200,
    /* clang-format on */
};

enum word_index {
    WORD_VERSION = 1,
    WORD_INTERPRETER_SIZE = 6,
    WORD_THREAD_SIZE = 19,
    WORD_THREAD_ID = 24,
    WORD_NATIVE_THREAD_ID = 25,
    WORD_FRAME_PREVIOUS = 29,
    WORD_FRAME_CODE = 30,
};

static struct error error;

static bool layout_from(const uint64_t *words, size_t size, struct python_layout *layout)
{
    struct python_build build = {0};
    assert_true(python_build_from_debug_offsets(bytes_of(words, DEBUG_OFFSETS_MAX_SIZE), &build));
    return python_layout_for(&build, bytes_of(words, size), layout, &error);
}

static bool layout_with(enum word_index index, uint64_t value, struct python_layout *layout)
{
    uint64_t words[WORD_COUNT];
    memcpy(words, real_offsets, sizeof(words));
    words[index] = value;
    return layout_from(words, sizeof(words), layout);
}

static struct python_layout unpublished(struct python_build build)
{
    struct python_layout layout;
    assert_true(python_layout_for(&build, bytes_of(NULL, 0), &layout, &error));
    return layout;
}

TEST(published_offsets_replace_measured_ones)
{
    struct python_layout layout;
    assert_true(layout_with(WORD_NATIVE_THREAD_ID, 288, &layout));
    assert_int_equal(layout.thread.native_thread_id, 288);
    assert_int_equal(layout.thread.read_size, 296);
}

TEST(the_code_counter_is_only_given_for_a_known_interpreter)
{
    struct python_layout layout;
    assert_true(layout_from(real_offsets, sizeof(real_offsets), &layout));
    assert_int_not_equal(layout.interpreter.code_counter, LAYOUT_ABSENT);
    assert_true(layout_with(WORD_INTERPRETER_SIZE, real_offsets[WORD_INTERPRETER_SIZE] + 4096, &layout));
    assert_int_equal(layout.interpreter.code_counter, LAYOUT_ABSENT);
}

TEST(impossible_offsets_are_refused)
{
    struct python_layout layout;
    assert_false(layout_with(WORD_THREAD_ID, UINT64_C(1) << 32 | 152, &layout));
    assert_false(layout_with(WORD_THREAD_ID, 153, &layout));
    assert_false(layout_with(WORD_THREAD_SIZE, 16, &layout));
    assert_false(layout_with(WORD_FRAME_CODE, LAYOUT_MAX_FRAME_READ, &layout));
    assert_false(layout_with(WORD_FRAME_CODE, real_offsets[WORD_FRAME_PREVIOUS], &layout));
    assert_false(layout_from(real_offsets, 300, &layout));
    assert_int_equal(error.kind, ERROR_UNSUPPORTED);
    assert_non_null(strstr(error.message, "Python 3.13.0"));
}

TEST(any_accepted_offsets_keep_within_the_walks_buffers)
{
    uint64_t seed = 1;
    int accepted = 0;
    for (int i = 0; i < 5000; i++) {
        struct python_layout layout;
        if (!layout_with(3 + random_below(&seed, 70), random_below(&seed, 160) * 4, &layout))
            continue;
        accepted++;
        assert_in_range(layout.thread.read_size, layout.thread.frame + 8, LAYOUT_MAX_THREAD_READ);
        assert_in_range(layout.frame.read_size, layout.frame.instruction + 8, LAYOUT_MAX_FRAME_READ);
        assert_in_range(layout.code.read_size, layout.code.first_traceable + 4, LAYOUT_MAX_CODE_READ);
    }
    assert_in_range(accepted, 1000, 4000);
}

TEST(unknown_versions_are_named)
{
    struct python_layout layout;
    assert_false(layout_with(WORD_VERSION, 0x031000c1, &layout));
    assert_string_equal(error.message, "Python 3.16.0rc1 is not supported");
    assert_false(layout_with(WORD_VERSION, 0x030d00b2, &layout));
    assert_string_equal(error.message, "Python 3.13.0b2 is not supported");
    assert_false(
        python_layout_for(&(struct python_build){.version = 0x03050000}, bytes_of(NULL, 0), &layout, &error));
    assert_string_equal(error.message, "Python 3.5 is not supported");
}

TEST(every_unpublished_build_has_a_sound_layout)
{
    for (uint32_t minor = 5; minor <= 12; minor++) {
        uint32_t version = minor == 5 ? 0x02070000 : 0x03000000 | minor << 16;
        for (int variant = 0; variant < 12; variant++) {
            struct python_build build = {.version = version,
                                         .trace_refs = variant % 2,
                                         .cpu = variant / 2 % 2 ? IMAGE_CPU_ARM64 : IMAGE_CPU_X86_64,
                                         .format = variant / 4};
            struct python_layout layout = unpublished(build);
            assert_int_equal(layout.object.type, build.trace_refs ? 24 : 8);
            assert_int_equal(layout.thread.id_size, build.format == IMAGE_PE ? 4 : 8);
        }
    }
}

TEST(the_release_and_the_c_library_choose_the_offsets)
{
    assert_int_equal(unpublished((struct python_build){.version = 0x030703f0}).runtime.current_thread, 1392);
    assert_int_equal(unpublished((struct python_build){.version = 0x030704f0}).runtime.current_thread, 1480);
    assert_int_equal(unpublished((struct python_build){.version = 0x03070000}).runtime.current_thread, 1480);
    struct python_build arm64 = {.version = 0x030b0000, .cpu = IMAGE_CPU_ARM64};
    assert_int_equal(unpublished(arm64).runtime.current_thread, 592);
    arm64.musl = true;
    assert_int_equal(unpublished(arm64).runtime.current_thread, 576);
}

TEST(any_bytes_are_a_line_table)
{
    uint64_t seed = 2;
    for (int i = 0; i < 20000; i++) {
        size_t size = random_below(&seed, 24);
        uint8_t *table = test_malloc(size + 1);
        for (size_t at = 0; at < size; at++)
            table[at] = (uint8_t)(random_below(&seed, 2) ? random_below(&seed, 256) : 0x7f);
        int first_line = i % 3 ? INT32_MAX - (int)random_below(&seed, 100) : INT32_MIN;
        assert_true(linetable_lookup(i % 4, bytes_of(table, size), first_line, random_below(&seed, 300)) >=
                    0);
        test_free(table);
    }
}

RUN_TESTS(cmocka_unit_test(published_offsets_replace_measured_ones),
          cmocka_unit_test(the_code_counter_is_only_given_for_a_known_interpreter),
          cmocka_unit_test(impossible_offsets_are_refused),
          cmocka_unit_test(any_accepted_offsets_keep_within_the_walks_buffers),
          cmocka_unit_test(unknown_versions_are_named),
          cmocka_unit_test(every_unpublished_build_has_a_sound_layout),
          cmocka_unit_test(the_release_and_the_c_library_choose_the_offsets),
          cmocka_unit_test(any_bytes_are_a_line_table))
