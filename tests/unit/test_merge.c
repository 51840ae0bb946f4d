/* Copying profiles into each other. Here a stack is a string, with a frame for each letter. */
#include "profile/merge.h"

#include "unit.h"

static struct profile_key key_of(struct profile *profile, uint32_t pid, const char *letters)
{
    struct profile_labels labels = {.pid = pid, .pod = profile_add_string(profile, bytes_of_string("pod"))};
    struct profile_key key = {EMPTY_STACK, profile_add_labels(profile, &labels)};
    for (; *letters; letters++)
        key.stack = profile_add_stack(profile, key.stack, profile_add_marker(profile, (char[]){*letters, 0}));
    return key;
}

static void add(struct profile *profile, uint32_t pid, const char *letters, uint64_t ticks)
{
    profile_add_event(profile, &(struct profile_event){.key = key_of(profile, pid, letters), .ticks = ticks});
}

static uint64_t ticks_of(struct profile *profile, uint32_t pid, const char *letters)
{
    struct profile_key key = key_of(profile, pid, letters);
    const uint64_t *ticks = map_find(&profile->counts, &key);
    return ticks ? *ticks : 0;
}

TEST(merging_is_the_same_as_adding_to_one)
{
    struct profile *parts[] = {profile_create(MODE_CPU, 100), profile_create(MODE_CPU, 100)};
    static const char *const stacks[] = {"a", "ab", "abc", "b", "ba", "cab", "aaaa"};
    uint64_t expected[3][COUNT_OF(stacks)] = {0}, total = 0, seed = 1;
    for (uint64_t ticks = 1; ticks <= 60; total += ticks++) {
        uint32_t pid = random_below(&seed, 3), stack = random_below(&seed, COUNT_OF(stacks));
        add(parts[ticks % 2], pid, stacks[stack], ticks);
        expected[pid][stack] += ticks;
    }
    profile_merge(parts[0], parts[1], NULL);
    assert_int_equal(parts[0]->info.ticks, total);
    for (uint32_t pid = 0; pid < 3; pid++)
        for (size_t stack = 0; stack < COUNT_OF(stacks); stack++)
            assert_int_equal(ticks_of(parts[0], pid, stacks[stack]), expected[pid][stack]);
    profile_destroy(parts[0]);
    profile_destroy(parts[1]);
}

TEST(times_widen_and_losses_add_up)
{
    struct profile *into = profile_create(MODE_CPU, 100), *from = profile_create(MODE_CPU, 100);
    from->info = (struct profile_info){.start_ns = 50, .duration_ns = 10, .losses[LOSS_TORN] = 2};
    profile_merge(into, from, NULL);
    from->info.start_ns = 20;
    profile_merge(into, from, NULL);
    assert_int_equal(into->info.start_ns, 20);
    assert_int_equal(into->info.duration_ns, 40);
    assert_int_equal(into->info.losses[LOSS_TORN], 4);
    profile_destroy(into);
    profile_destroy(from);
}

static void rename_frame(void *name, struct profile *into, struct profile_frame *frame)
{
    frame->name = profile_add_string(into, bytes_of_string(name));
}

static bool root_or_drop(void *context __attribute__((unused)), struct profile *into,
                         struct profile_labels *labels, uint32_t *root)
{
    if (labels->pid == 1)
        *root = key_of(into, 1, "r").stack;
    return labels->pid != 3;
}

TEST(hooks_rename_root_and_drop)
{
    struct profile *into = profile_create(MODE_CPU, 100), *from = profile_create(MODE_CPU, 100);
    add(from, 1, "ab", 1);
    add(from, 1, "cd", 2);
    add(from, 2, "ab", 4);
    add(from, 3, "ab", 8);
    profile_merge(into, from, &(struct merge_hooks){rename_frame, root_or_drop, (char[]){"x"}});
    assert_int_equal(ticks_of(into, 1, "rxx"), 3);
    assert_int_equal(ticks_of(into, 2, "xx"), 4);
    assert_int_equal(into->info.ticks, 7);
    profile_destroy(into);
    profile_destroy(from);
}

RUN_TESTS(cmocka_unit_test(merging_is_the_same_as_adding_to_one),
          cmocka_unit_test(times_widen_and_losses_add_up), cmocka_unit_test(hooks_rename_root_and_drop))
