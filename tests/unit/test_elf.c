#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "python/locate/examine.h"
#include "sample_elf.h"

#include "unit.h"

#define LOADED_AT UINT64_C(0x7f0000000000)

static bool read_sample(void *elf, uint64_t address, void *data, size_t size)
{
    uint64_t offset = address - LOADED_AT;
    if (offset > sizeof(struct sample_elf) || size > sizeof(struct sample_elf) - offset)
        return false;
    memcpy(data, (char *)elf + offset, size);
    return true;
}

static struct image *open_sample(struct sample_elf *elf, bool in_memory)
{
    struct error error;
    if (in_memory)
        return image_open_memory((struct image_memory){read_sample, elf}, LOADED_AT, &error);
    return image_open_file(sample_file(elf, sizeof(*elf)), IMAGE_CPU_OTHER, &error);
}

static uint64_t symbol(struct image *image, const char *name)
{
    uint64_t address;
    return image_find_symbol(image, name, &address) ? address : 0;
}

static void check_symbols(struct sample_elf *elf, bool in_memory)
{
    struct image *image = open_sample(elf, in_memory);
    assert_int_equal(image_header_address(image), SAMPLE_BASE);
    assert_int_equal(symbol(image, "_PyRuntime"), SAMPLE_ADDRESS(runtime));
    assert_true(image_find_export(image, "PyInterpreterState_Head", &(uint64_t){0}));
    assert_int_equal(symbol(image, "local"), in_memory ? 0 : SAMPLE_ADDRESS(data));
    assert_false(image_find_export(image, "local", &(uint64_t){0}));
    assert_int_equal(symbol(image, "imported"), 0);
    assert_int_equal(symbol(image, "_PyRun"), 0);
    image_close(image);
}

TEST(symbols_are_found_in_a_file_and_in_memory)
{
    for (int gnu_hash = 0; gnu_hash < 2; gnu_hash++) {
        struct sample_elf *elf = sample_elf_create(gnu_hash);
        check_symbols(elf, false);
        check_symbols(elf, true);
        /* As glibc's loader does, one entry after the other. */
        for (size_t i = 0; i < 3; i++) {
            elf->dynamic[i].d_un.d_ptr += LOADED_AT - SAMPLE_BASE;
            check_symbols(elf, true);
        }
        free(elf);
    }
}

TEST(reads_keep_to_one_segment_and_fill_with_zeros)
{
    struct sample_elf *elf = sample_elf_create(true);
    elf->data[sizeof(elf->data) - 1] = 7;
    struct image *image = open_sample(elf, false);
    struct image_range range;
    assert_false(image_find_section(image, "dat", &range));
    assert_true(image_find_section(image, "data", &range));
    uint64_t end = range.address + range.size;

    uint8_t bytes[2] = {1, 1};
    assert_true(image_read(image, end - 1, bytes, 2));
    assert_memory_equal(bytes, "\7", 2);
    assert_false(image_read(image, end + SAMPLE_BSS_SIZE - 1, bytes, 2));
    assert_false(image_read(image, SAMPLE_BASE - 1, bytes, 2));
    image_close(image);
    free(elf);
}

TEST(a_file_may_shrink_while_it_is_open)
{
    struct sample_elf *elf = sample_elf_create(true);
    int fd = sample_file(elf, sizeof(*elf));
    struct image *image = image_open_file(fd, IMAGE_CPU_OTHER, &(struct error){0});
    assert_int_equal(ftruncate(fd, 0), 0);
    assert_int_equal(symbol(image, "_PyRuntime"), 0);
    assert_false(image_find_section(image, "data", &(struct image_range){0}));
    assert_false(image_read(image, SAMPLE_ADDRESS(data), &(uint8_t){0}, 1));
    image_close(image);
    free(elf);
}

TEST(a_hash_chain_may_be_a_loop)
{
    struct sample_elf *elf = sample_elf_create(false);
    for (size_t i = 2; i < COUNT_OF(elf->hash); i++)
        elf->hash[i] = 1;
    struct image *image = open_sample(elf, true);
    assert_int_equal(symbol(image, "_PyRuntime"), 0);
    image_close(image);
    free(elf);
}

static uint32_t version_with_stray_text(const char *stray, size_t size)
{
    struct sample_elf *elf = sample_elf_create(true);
    memcpy(elf->text + sizeof(elf->text) - size, stray, size);
    struct image *image = open_sample(elf, false);
    struct python_image python;
    assert_true(python_image_examine(image, &python));
    image_close(image);
    free(elf);
    return python.build.version;
}

#define VERSION_WITH(stray) version_with_stray_text(stray, sizeof(stray))

TEST(a_version_is_claimed_only_as_far_as_the_text_agrees)
{
    assert_int_equal(VERSION_WITH("3.8.18"), 0x030812f0);
    assert_int_equal(VERSION_WITH("3.9.1"), 0x030812f0);
    assert_int_equal(VERSION_WITH("cpython-39"), 0x030812f0);
    assert_int_equal(VERSION_WITH("3.8.3 or later"), 0x030812f0);
    assert_int_equal(VERSION_WITH("3.8.3"), 0x03080000);
    assert_int_equal(VERSION_WITH("3.8.0rc1+"), 0x03080000);
    assert_int_equal(VERSION_WITH("3.9.1\0cpython-39"), 0);
}

TEST(a_mutated_image_never_yields_a_runtime_outside_its_variables)
{
    static const uint8_t extremes[] = {0, 1, 0x7f, 0x80, 0xff};
    uint64_t seed = 1;
    size_t recognised = 0;
    for (size_t round = 0; round < 3000; round++) {
        struct sample_elf *elf = sample_elf_create(round & 1);
        for (uint32_t changes = 1 + random_below(&seed, 12); changes; changes--)
            ((uint8_t *)elf)[random_below(&seed, offsetof(struct sample_elf, runtime))] =
                round & 4 ? extremes[random_below(&seed, COUNT_OF(extremes))] : random_below(&seed, 256);
        struct image *image = open_sample(elf, round & 2);
        struct python_image python;
        if (image && python_image_examine(image, &python) && python.method) {
            assert_true(image_segment_at(image, python.variables.runtime)->writable);
            recognised++;
        }
        image_close(image);
        free(elf);
    }
    assert_in_range(recognised, 300, 2700);
}

RUN_TESTS(cmocka_unit_test(symbols_are_found_in_a_file_and_in_memory),
          cmocka_unit_test(reads_keep_to_one_segment_and_fill_with_zeros),
          cmocka_unit_test(a_file_may_shrink_while_it_is_open), cmocka_unit_test(a_hash_chain_may_be_a_loop),
          cmocka_unit_test(a_version_is_claimed_only_as_far_as_the_text_agrees),
          cmocka_unit_test(a_mutated_image_never_yields_a_runtime_outside_its_variables))
