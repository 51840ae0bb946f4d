#include "unit.h"

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/trie.h"
#include "base/vector.h"

TEST(map_agrees_with_an_array_under_churn)
{
    enum {
        KEYS = 500
    };
    uint64_t seed = 1, model[KEYS] = {0};
    struct map map = MAP_OF(uint32_t, uint64_t);
    for (uint64_t step = 1; step < 50000; step++) {
        uint32_t key = random_below(&seed, KEYS);
        const uint64_t *found = map_find(&map, &key);
        assert_int_equal(found ? *found : 0, model[key]);
        if (random_below(&seed, 2)) {
            *(uint64_t *)map_insert(&map, &key, NULL) = model[key] = step;
        } else {
            assert_int_equal(map_remove(&map, &key), model[key] != 0);
            model[key] = 0;
        }
    }
    for (struct map_entry at = {0}; map_next(&map, &at);)
        model[*(const uint32_t *)at.key] -= *(uint64_t *)at.value;
    for (int key = 0; key < KEYS; key++)
        assert_int_equal(model[key], 0);
    assert_true(map.capacity <= 1024);
    map_free(&map);
}

TEST(interned_bytes_keep_their_number_and_place)
{
    struct intern_table table = {0};
    struct buffer text = {0};
    const uint8_t *first = intern_get(&table, intern_add(&table, bytes_of_string(""))).data;
    for (int round = 0; round < 2; round++) {
        for (int i = 1; i < 3000; i++) {
            buffer_clear(&text);
            buffer_printf(&text, "%*d", i % 700, i);
            assert_int_equal(intern_add(&table, buffer_bytes(&text)), i);
            assert_string_equal(intern_get(&table, i).data, buffer_string(&text));
        }
    }
    uint32_t id;
    assert_false(intern_find(&table, bytes_of_string("absent"), &id));
    assert_ptr_equal(intern_get(&table, 0).data, first);
    buffer_free(&text);
    intern_free(&table);
}

TEST(trie_agrees_with_a_table_of_children)
{
    enum {
        NODES = 2000,
        LABELS = 4
    };
    uint64_t seed = 1;
    uint32_t model[NODES][LABELS] = {0}, count = 1;
    struct trie trie = trie_make();
    while (count < NODES) {
        uint32_t parent = random_below(&seed, count), label = random_below(&seed, LABELS);
        uint32_t *child = &model[parent][label];
        *child = *child ? *child : count++;
        assert_int_equal(trie_child(&trie, parent, label), *child);
        assert_int_equal(trie_node(&trie, *child).parent, parent);
        assert_int_equal(trie_node(&trie, *child).label, label);
        assert_int_equal(trie_count(&trie), count);
    }
    trie_free(&trie);
}

TEST(vector_zeroes_what_it_adds)
{
    struct vector numbers = VECTOR_OF(int);
    for (int i = 1; i <= 100; i++)
        *(int *)vector_push(&numbers) = i;
    vector_swap_remove(&numbers, 0);
    assert_int_equal(*(int *)vector_at(&numbers, 0), 100);
    assert_int_equal(*(int *)vector_push(&numbers), 0);
    vector_free(&numbers);
}

TEST(cursor_fails_for_good_past_the_end)
{
    struct cursor cursor = cursor_at(bytes_of("\x01\x02\xac\x02hi\0xy", 9), 0);
    assert_int_equal(cursor_u16(&cursor), 0x0201);
    assert_int_equal(cursor_varint(&cursor), 300);
    assert_string_equal(cursor_string(&cursor).data, "hi");
    assert_false(cursor.failed);
    assert_int_equal(cursor_string(&cursor).size, 0);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor.failed);
}

RUN_TESTS(cmocka_unit_test(map_agrees_with_an_array_under_churn),
          cmocka_unit_test(interned_bytes_keep_their_number_and_place),
          cmocka_unit_test(trie_agrees_with_a_table_of_children),
          cmocka_unit_test(vector_zeroes_what_it_adds), cmocka_unit_test(cursor_fails_for_good_past_the_end))
