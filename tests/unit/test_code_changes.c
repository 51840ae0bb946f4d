/* When a reading from outside may be trusted to name its own code. */
#include "backend/poll/code_changes.h"

#include "unit.h"

#define SALT 1

struct watch {
    struct code_changes changes;
    uint64_t wary_until;
};

static void begin_reading(struct watch *watch)
{
    code_changes_begin_reading(&watch->changes, &watch->wary_until);
}

/* An attempt that finds one function twice in its stack. Its first line stands for its description. */
static bool attempt(struct watch *watch, uint64_t address, uint32_t identity, int32_t first_line)
{
    struct code_record code = {.address = address, .identity = identity, .first_line = first_line};
    struct {
        struct sample_record record;
        struct frame_record frames[2];
    } sample = {{.frame_count = 2}, {{address, identity, 0}, {address, identity, 0}}};
    code_changes_note(&watch->changes, SALT, &code, sizeof(code), &watch->wary_until);
    return code_changes_confirm(&watch->changes, SALT, &sample.record, watch->wary_until);
}

static void calm_down(struct watch *watch)
{
    do
        begin_reading(watch);
    while (watch->changes.reading < watch->wary_until);
}

TEST(new_code_is_seen_twice_only_while_its_thread_is_new)
{
    struct watch watch = {.changes = code_changes_make()};
    begin_reading(&watch);
    assert_false(attempt(&watch, 0x1000, 2, 1));
    assert_true(attempt(&watch, 0x1000, 2, 1));
    begin_reading(&watch);
    assert_true(attempt(&watch, 0x1000, 2, 1));
    calm_down(&watch);
    assert_true(attempt(&watch, 0x2000, 4, 1));
    code_changes_free(&watch.changes);
}

TEST(replaced_code_is_seen_twice_in_each_reading_until_it_has_lasted)
{
    struct watch watch = {.changes = code_changes_make()};
    calm_down(&watch);
    assert_true(attempt(&watch, 0x1000, 2, 1));
    begin_reading(&watch);
    assert_false(attempt(&watch, 0x1000, 4, 1));
    assert_false(attempt(&watch, 0x1000, 6, 1));
    /* The same version, whose names were freed in the middle of the copy. */
    assert_false(attempt(&watch, 0x1000, 6, 99));
    assert_true(attempt(&watch, 0x1000, 6, 99));
    begin_reading(&watch);
    assert_false(attempt(&watch, 0x1000, 6, 99));
    assert_false(attempt(&watch, 0x2000, 8, 1));
    calm_down(&watch);
    assert_true(attempt(&watch, 0x1000, 6, 99));
    code_changes_free(&watch.changes);
}

RUN_TESTS(cmocka_unit_test(new_code_is_seen_twice_only_while_its_thread_is_new),
          cmocka_unit_test(replaced_code_is_seen_twice_in_each_reading_until_it_has_lasted))
