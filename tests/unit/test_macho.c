#include "base/buffer.h"
#include "image/macho.h"
#include "image/macho_symbols.h"
#include "made_image.h"

#include "unit.h"

#define BASE UINT64_C(0x100000000)
#define CPU_I386 7
#define CPU_X86_64 0x01000007
#define CPU_ARM64 0x0100000c

/* Offsets in the image. */
enum {
    COMMAND_COUNT = 16,
    COMMANDS_SIZE = 20,
    FLAGS = 24,
    COMMANDS = 32,
    DATA = 0x3000,
    RUNTIME = 0x3100,
    HEAD = 0x3800,
    TRIE = 0x5000,
    SYMBOLS = 0x5100,
    STRINGS = 0x5200,
};

static const char uuid[] = "0123456789abcdef";

/* "_" leads to "_PyRuntime" at RUNTIME, to a re-export, and to a thread-local variable. */
static const uint8_t trie[] = "\0\1_\0\5"
                              "\0\3_PyRuntime\0\x1f"
                              "other\0\x24"
                              "tls\0\x29"
                              "\3\0\x80\x62\0"
                              "\3\x08\1\0\0"
                              "\2\1\x10";

static const char strings[] = "\0_interp_head\0_undefined";

static void put_command(struct made_image *made, uint32_t kind, uint32_t size)
{
    made->bytes[COMMAND_COUNT]++;
    put_number(made, kind, 4);
    put_number(made, size, 4);
}

static void put_segment(struct made_image *made, const char *name, struct image_range range,
                        uint32_t protection, uint32_t sections)
{
    put_command(made, 0x19, 72 + 80 * sections);
    put_text(made, name, 16);
    put_number(made, range.address, 8);
    put_number(made, range.size, 8);
    put_number(made, protection ? range.address - BASE : 0, 8);
    put_number(made, protection ? range.size : 0, 8);
    put_number(made, 7, 4);
    put_number(made, protection, 4);
    put_number(made, sections, 8);
}

static void put_section(struct made_image *made, const char *name, uint32_t offset)
{
    put_text(made, name, 16);
    put_text(made, "__DATA", 16);
    put_number(made, BASE + offset, 8);
    put_number(made, 0x100, 8);
    made->at += 32;
}

static void put_symbol(struct made_image *made, uint32_t name, uint8_t type, uint64_t value)
{
    put_number(made, name, 4);
    put_number(made, type, 4);
    put_number(made, value, 8);
}

static void put_tables(struct made_image *made)
{
    memcpy(made->bytes + TRIE, trie, sizeof(trie));
    memcpy(made->bytes + STRINGS, strings, sizeof(strings));
    made->at = SYMBOLS;
    put_symbol(made, 1, 0x2e, 1); /* for debuggers */
    put_symbol(made, 1, 0x0e, BASE + HEAD);
    put_symbol(made, 14, 0x01, 1);
    made->at = RUNTIME;
    put_text(made, "xdebugpy", 8);
}

/* A command of `padding` bytes comes first. */
static struct made_image make_program(uint32_t cpu, uint32_t padding)
{
    struct made_image made = {0};
    put_number(&made, 0xfeedfacf, 4);
    put_number(&made, cpu, 8);
    put_number(&made, 2, 4);
    made.at = COMMANDS;
    put_command(&made, 0x8000001c, padding);
    made.at += padding - 8;
    put_segment(&made, "__PAGEZERO", (struct image_range){0, BASE}, 0, 0);
    put_segment(&made, "__TEXT", (struct image_range){BASE, DATA}, 5, 0);
    put_segment(&made, "__DATA", (struct image_range){BASE + DATA, TRIE - DATA}, 3, 2);
    put_section(&made, "__sixteen_letter", DATA);
    put_section(&made, "PyRuntime", RUNTIME);
    put_segment(&made, "__LINKEDIT", (struct image_range){BASE + TRIE, MADE_IMAGE_SIZE - TRIE}, 1, 0);
    put_command(&made, 0x1b, 24);
    put_text(&made, uuid, 16);
    put_command(&made, 0x80000033, 16);
    put_number(&made, TRIE, 4);
    put_number(&made, sizeof(trie), 4);
    put_command(&made, 0x02, 24);
    const uint32_t fields[] = {SYMBOLS, 3, STRINGS, sizeof(strings)};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        put_number(&made, fields[i], 4);
    put_number_at(&made, COMMANDS_SIZE, made.at - COMMANDS, 4);
    put_tables(&made);
    return made;
}

static void check_and_close(struct image *image, enum image_cpu cpu)
{
    assert_non_null(image);
    assert_int_equal(image_format(image), IMAGE_MACHO);
    assert_int_equal(image_cpu(image), cpu);
    assert_int_equal(image_header_address(image), BASE);
    assert_int_equal(image_segment_count(image), 3);
    assert_true(image_segment(image, 0)->executable && image_segment(image, 1)->writable);
    struct macho_summary summary = macho_summary(image);
    assert_true(summary.is_program);
    assert_memory_equal(summary.uuid, uuid, MACHO_UUID_SIZE);

    assert_int_equal(address_of_symbol(image, "_PyRuntime"), BASE + RUNTIME);
    assert_int_equal(address_of_symbol(image, "interp_head"), BASE + HEAD);
    const char *const absent[] = {"", "_PyRun", "_PyRuntimeX", "other", "tls", "interp", "undefined"};
    for (size_t i = 0; i < COUNT_OF(absent); i++)
        assert_int_equal(address_of_symbol(image, absent[i]), 0);

    struct image_range range;
    char cookie[8];
    assert_true(image_find_section(image, "__sixteen_letter", &range));
    assert_true(image_find_section(image, "PyRuntime", &range));
    assert_int_equal(range.address, BASE + RUNTIME);
    assert_true(image_read(image, range.address, cookie, sizeof(cookie)));
    assert_memory_equal(cookie, "xdebugpy", sizeof(cookie));
    image_close(image);
}

TEST(reads_a_file_and_memory_alike)
{
    struct error error;
    for (uint32_t padding = 8; padding < 0x2800; padding += 0x340) {
        struct made_image made = make_program(CPU_ARM64, padding);
        check_and_close(made_image_in_file(&made, &error), IMAGE_CPU_ARM64);
        check_and_close(made_image_in_memory(&made, &error), IMAGE_CPU_ARM64);
    }
}

static size_t reads_to_open(uint32_t padding)
{
    struct made_image made = make_program(CPU_X86_64, padding);
    struct image *image = made_image_in_memory(&made, &(struct error){0});
    size_t reads = made.reads;
    check_and_close(image, IMAGE_CPU_X86_64);
    return reads;
}

TEST(only_long_load_commands_take_a_second_read)
{
    const uint32_t other_commands = 4 * 72 + 2 * 80 + 24 + 16 + 24;
    const uint32_t filling_a_page = 4096 - COMMANDS - other_commands;
    assert_int_equal(reads_to_open(filling_a_page), 1);
    assert_int_equal(reads_to_open(filling_a_page + 8), 2);
    assert_int_equal(reads_to_open(0x2800), 2);
}

static void add_big_endian(struct buffer *out, uint64_t value, size_t size)
{
    while (size--)
        buffer_add_byte(out, (uint8_t)(value >> (8 * size)));
}

static struct image *open_universal(const uint32_t *cpus, size_t count, bool wide, enum image_cpu wanted,
                                    struct error *error)
{
    struct buffer file = {0};
    size_t word = wide ? 8 : 4;
    add_big_endian(&file, wide ? 0xcafebabf : 0xcafebabe, 4);
    add_big_endian(&file, count, 4);
    for (size_t i = 0; i < count; i++) {
        add_big_endian(&file, (uint64_t)cpus[i] << 32, 8);
        add_big_endian(&file, 0x1000 + i * MADE_IMAGE_SIZE, word);
        add_big_endian(&file, MADE_IMAGE_SIZE, word);
        add_big_endian(&file, 0, word);
    }
    while (file.size < 0x1000)
        buffer_add_byte(&file, 0);
    for (size_t i = 0; i < count; i++) {
        struct made_image slice = make_program(cpus[i], 8);
        buffer_add(&file, slice.bytes, MADE_IMAGE_SIZE);
    }
    struct image *image = image_of_bytes(buffer_bytes(&file), wanted, error);
    buffer_free(&file);
    return image;
}

TEST(picks_a_slice_of_a_universal_file)
{
    const uint32_t cpus[] = {CPU_I386, CPU_X86_64, CPU_ARM64};
    struct error error;
    for (int wide = 0; wide <= 1; wide++) {
        check_and_close(open_universal(cpus, 3, wide, IMAGE_CPU_OTHER, &error), IMAGE_CPU_X86_64);
        check_and_close(open_universal(cpus, 3, wide, IMAGE_CPU_ARM64, &error), IMAGE_CPU_ARM64);
        assert_null(open_universal(cpus, 2, wide, IMAGE_CPU_ARM64, &error));
        assert_int_equal(error.kind, ERROR_UNSUPPORTED);
    }
}

TEST(the_shared_cache_is_searched_by_exports_alone)
{
    struct made_image made = make_program(CPU_ARM64, 8);
    put_number_at(&made, FLAGS, 0x80000000, 4);
    struct image *image = made_image_in_memory(&made, &(struct error){0});
    assert_true(macho_summary(image).is_in_shared_cache);
    assert_int_equal(address_of_symbol(image, "_PyRuntime"), BASE + RUNTIME);
    assert_int_equal(address_of_symbol(image, "interp_head"), 0);
    image_close(image);
}

TEST(a_cycle_in_the_trie_ends)
{
    uint64_t offset;
    assert_false(macho_find_export(bytes_of("\0\1\0\0", 4), "_name", &offset));
    assert_false(macho_find_export(bytes_of("\0\1_\0\0", 5), "____", &offset));
}

TEST(says_what_is_wrong)
{
    static const struct {
        size_t offset;
        uint64_t value;
        enum error_kind kind;
        const char *words;
    } cases[] = {
        {0, 0xfeedface, ERROR_UNSUPPORTED, "64-bit"},
        {0, 0xcffaedfe, ERROR_UNSUPPORTED, "little-endian"},
        {0, 0xbebafeca, ERROR_FAILED, "is not one"},
        {4, 0x01000012, ERROR_UNSUPPORTED, "neither arm64 nor x86-64"},
        {COMMANDS_SIZE, UINT32_MAX, ERROR_FAILED, "1 MiB"},
        {COMMANDS_SIZE, MADE_IMAGE_SIZE, ERROR_FAILED, "truncated"},
        {COMMAND_COUNT, UINT32_MAX, ERROR_FAILED, "wrong size"},
        {COMMAND_COUNT, 2, ERROR_FAILED, "no __TEXT"},
        {COMMANDS + 4, 0, ERROR_FAILED, "wrong size"},
        {COMMANDS + 8 + 64, UINT32_MAX, ERROR_FAILED, "wrong size"}, /* the count of sections */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct made_image made = make_program(CPU_ARM64, 8);
        put_number_at(&made, cases[i].offset, cases[i].value, 4);
        assert_image_refused(&made, cases[i].kind, cases[i].words);
    }
}

TEST(survives_mutations)
{
    struct made_image made = make_program(CPU_ARM64, 8);
    assert_mutations_are_harmless(&made, "_PyRuntime", "PyRuntime");
}

RUN_TESTS(cmocka_unit_test(reads_a_file_and_memory_alike),
          cmocka_unit_test(only_long_load_commands_take_a_second_read),
          cmocka_unit_test(picks_a_slice_of_a_universal_file),
          cmocka_unit_test(the_shared_cache_is_searched_by_exports_alone),
          cmocka_unit_test(a_cycle_in_the_trie_ends), cmocka_unit_test(says_what_is_wrong),
          cmocka_unit_test(survives_mutations))
