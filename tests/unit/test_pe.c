#include "made_image.h"

#include "unit.h"

#define BASE UINT64_C(0x180000000)

/* Offsets in the image. */
enum {
    SIGNATURE = 0x80,
    SECTION_COUNT = SIGNATURE + 6,
    OPTIONAL = SIGNATURE + 24,
    SECTIONS = OPTIONAL + 240,
    EXPORTS = 0x2000,
    VALUES = 0x2100,
    NAMES = 0x2200,
    ORDINALS = 0x2300,
    DATA = 0x3000,
    RUNTIME = 0x5000,
};

/* Sorted, as the format demands. The last name ends with its section. */
static const struct {
    const char *name;
    uint32_t name_at;
    uint32_t value;
} exports[] = {
    {"Forwarded", 0x2400, EXPORTS + 0x40}, {"Py_Main", 0x2420, 0x1010},     {"Py_Version", 0x2440, DATA},
    {"_PyRuntime", 0x2460, RUNTIME},       {"_PyRuntimeX", 0x2ff4, 0x1020},
};

static void put_section(struct made_image *made, const char *name, uint32_t offset, uint32_t size,
                        uint32_t flags)
{
    put_text(made, name, 8);
    put_number(made, size, 4);
    put_number(made, offset, 4);
    put_number(made, 0x1000, 4);
    put_number(made, offset, 4);
    made->at += 12;
    put_number(made, flags, 4);
}

static void put_exports(struct made_image *made)
{
    made->at = EXPORTS + 20;
    const uint32_t fields[] = {COUNT_OF(exports), COUNT_OF(exports), VALUES, NAMES, ORDINALS};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        put_number(made, fields[i], 4);
    for (size_t i = 0; i < COUNT_OF(exports); i++) {
        size_t ordinal = COUNT_OF(exports) - 1 - i;
        put_number_at(made, NAMES + 4 * i, exports[i].name_at, 4);
        put_number_at(made, ORDINALS + 2 * i, ordinal, 2);
        put_number_at(made, VALUES + 4 * ordinal, exports[i].value, 4);
        made->at = exports[i].name_at;
        put_text(made, exports[i].name, strlen(exports[i].name));
    }
}

static struct made_image make_dll(void)
{
    struct made_image made = {.bytes = "MZ", .at = SIGNATURE};
    put_number_at(&made, 60, SIGNATURE, 4);
    put_text(&made, "PE", 4);
    put_number(&made, 0x8664, 2);
    put_number(&made, 4, 2);
    put_number_at(&made, SIGNATURE + 20, SECTIONS - OPTIONAL, 2);
    put_number_at(&made, OPTIONAL, 0x20b, 2);
    put_number_at(&made, OPTIONAL + 24, BASE, 8);
    put_number_at(&made, OPTIONAL + 60, 0x400, 4);
    put_number_at(&made, OPTIONAL + 108, 16, 4);
    put_number_at(&made, OPTIONAL + 112, EXPORTS, 4);
    put_number_at(&made, OPTIONAL + 116, 0x1000, 4);
    made.at = SECTIONS;
    put_section(&made, ".text", 0x1000, 0x1000, 0x60000020);
    put_section(&made, ".rdata", EXPORTS, 0x1000, 0x40000040);
    put_section(&made, ".data", DATA, 0x2000, 0xc0000040);
    put_section(&made, "PyRuntime", RUNTIME, 0x248, 0xc0000040);
    put_exports(&made);
    made.at = RUNTIME;
    put_text(&made, "xdebugpy", 8);
    return made;
}

static void check_and_close(struct image *image)
{
    assert_non_null(image);
    assert_int_equal(image_format(image), IMAGE_PE);
    assert_int_equal(image_cpu(image), IMAGE_CPU_X86_64);
    assert_int_equal(image_header_address(image), BASE);
    for (size_t i = 1; i < COUNT_OF(exports); i++)
        assert_int_equal(address_of_symbol(image, exports[i].name), BASE + exports[i].value);
    const char *const absent[] = {"Forwarded", "", "A", "Py_", "_PyRuntimeXY", "zz"};
    for (size_t i = 0; i < COUNT_OF(absent); i++)
        assert_int_equal(address_of_symbol(image, absent[i]), 0);

    struct image_range range;
    char cookie[8];
    assert_false(image_find_section(image, "PyRun", &range));
    assert_true(image_find_section(image, "PyRuntime", &range));
    assert_int_equal(range.address, BASE + RUNTIME);
    assert_int_equal(range.size, 0x248);
    assert_true(image_read(image, range.address, cookie, sizeof(cookie)));
    assert_memory_equal(cookie, "xdebugpy", sizeof(cookie));

    const struct image_segment *code = image_segment_at(image, BASE + 0x1000);
    const struct image_segment *data = image_segment_at(image, BASE + DATA + 0x1fff);
    assert_true(code->executable && !code->writable && data->writable && !data->executable);
    assert_int_equal(data->file_size, 0x1000);
    image_close(image);
}

TEST(reads_a_file_and_memory_alike)
{
    struct made_image made = make_dll();
    struct error error;
    check_and_close(made_image_in_file(&made, &error));
    check_and_close(made_image_in_memory(&made, &error));
}

TEST(an_ordinal_past_the_table_names_nothing)
{
    struct made_image made = make_dll();
    put_number_at(&made, ORDINALS + 2, COUNT_OF(exports), 2);
    put_number_at(&made, VALUES + 4 * COUNT_OF(exports), DATA, 4);
    struct image *image = made_image_in_file(&made, &(struct error){0});
    assert_int_equal(address_of_symbol(image, "Py_Main"), 0);
    image_close(image);
}

TEST(says_what_is_wrong)
{
    static const struct {
        size_t offset;
        uint64_t value;
        size_t size;
        enum error_kind kind;
        const char *words;
    } cases[] = {
        {OPTIONAL, 0x10b, 2, ERROR_UNSUPPORTED, "32-bit"},
        {OPTIONAL, 0x107, 2, ERROR_FAILED, "corrupt"},
        {OPTIONAL + 24, UINT64_MAX - 0x1000, 8, ERROR_FAILED, "corrupt"},
        {60, UINT32_MAX, 4, ERROR_FAILED, "truncated"},
        {SIGNATURE, 'N', 1, ERROR_FAILED, "no PE signature"},
        {SECTION_COUNT, 0xffff, 2, ERROR_FAILED, "sections"},
        {SECTIONS + 20, MADE_IMAGE_SIZE, 4, ERROR_FAILED, "truncated"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct made_image made = make_dll();
        put_number_at(&made, cases[i].offset, cases[i].value, cases[i].size);
        assert_image_refused(&made, cases[i].kind, cases[i].words);
    }
}

TEST(survives_mutations)
{
    struct made_image made = make_dll();
    assert_mutations_are_harmless(&made, "_PyRuntime", "PyRuntime");
}

RUN_TESTS(cmocka_unit_test(reads_a_file_and_memory_alike),
          cmocka_unit_test(an_ordinal_past_the_table_names_nothing), cmocka_unit_test(says_what_is_wrong),
          cmocka_unit_test(survives_mutations))
