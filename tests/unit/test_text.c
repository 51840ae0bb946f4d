/* Text from a target, and numbers from a user. */
#include "base/parse.h"
#include "base/text.h"

#include "unit.h"

static void check(void (*add)(struct buffer *, struct bytes), const char *text, const char *expected)
{
    struct buffer out = {0};
    add(&out, bytes_of_string(text));
    assert_string_equal(buffer_string(&out), expected);
    buffer_free(&out);
}

TEST(every_character_survives_encoding)
{
    struct buffer out = {0};
    for (uint32_t character = 1; character <= 0x10ffff;
         character = character == 0xd7ff ? 0xe000 : character + 1) {
        uint32_t decoded = 0;
        buffer_clear(&out);
        text_add_character(&out, character);
        if (utf8_decode(buffer_bytes(&out), &decoded) != out.size || decoded != character)
            fail_msg("U+%x came back as U+%x\n", character, decoded);
    }
    buffer_free(&out);
}

TEST(what_is_no_character_is_spelled_out)
{
    struct buffer out = {0};
    static const uint32_t values[] = {0, 0xdc80, 0xd800, 0x110000};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        text_add_character(&out, values[i]);
    assert_string_equal(buffer_string(&out), "\\x00\\x80\\ud800\xef\xbf\xbd");
    buffer_free(&out);

    check(text_add_valid, "é€🐍\n", "é€🐍\n");
    check(text_add_valid, "\xc0\xaf", "\\xc0\\xaf");                   /* too long a form */
    check(text_add_valid, "\xed\xa0\x80", "\\xed\\xa0\\x80");          /* a surrogate */
    check(text_add_valid, "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"); /* past Unicode */
    check(text_add_valid, "\xe2\x82", "\\xe2\\x82");
}

TEST(controls_and_markup_are_disarmed)
{
    check(text_add_printable, "a\033[2J\n\xc2\x9b\xe2\x80\xa8é", "a\\x1b[2J\\x0a\\x9b\\u2028é");
    check(text_add_json, "</script>\"\\\n\xff", "\"\\u003c/script>\\\"\\\\\\u000a\\\\xff\"");
    check(text_add_markup, "<a b='\"'>&\n\xff", "&lt;a b=&#39;&quot;&#39;&gt;&amp;\\x0a\\xff");
}

TEST(any_bytes_become_printable_utf8)
{
    uint64_t seed = 1;
    struct buffer out = {0};
    for (int round = 0; round < 5000; round++) {
        uint8_t noise[8];
        for (size_t i = 0; i < sizeof(noise); i++)
            noise[i] = (uint8_t)random_below(&seed, 256);
        buffer_clear(&out);
        text_add_printable(&out, bytes_of(noise, sizeof(noise)));
        for (size_t at = 0, size; at < out.size; at += size) {
            uint32_t character = 0;
            size = utf8_decode(bytes_of(out.data + at, out.size - at), &character);
            assert_true(size > 0 && character >= ' ' && (character < 0x7f || character > 0x9f));
        }
    }
    buffer_free(&out);
}

TEST(prefixes_and_suffixes)
{
    assert_true(text_starts_with("abc", "ab") && text_ends_with("abc", "bc") && text_ends_with("", ""));
    assert_false(text_starts_with("ab", "abc") || text_ends_with("bc", "abc") || text_ends_with("abc", "ab"));
}

struct reading {
    const char *text;
    uint64_t value;
};

static void check_readings(bool (*parse)(const char *, uint64_t *), const struct reading *good,
                           const char *const *bad)
{
    uint64_t value;
    for (; good->text; good++) {
        assert_true(parse(good->text, &value));
        assert_int_equal(value, good->value);
    }
    for (; *bad; bad++)
        if (parse(*bad, &value))
            fail_msg("\"%s\" was accepted\n", *bad);
}

TEST(numbers)
{
    static const struct reading good[] = {
        {"0", 0}, {"010", 10}, {"0x1F", 31}, {"18446744073709551615", UINT64_MAX}, {0}};
    static const char *const bad[] = {
        "", "0x", "-1", "+1", " 1", "1 ", "1f", "0x0x1", "18446744073709551616", NULL};
    check_readings(parse_unsigned, good, bad);
}

TEST(durations)
{
    static const struct reading good[] = {
        {"30", 30000000000},  {"1.5", 1500000000},   {"250ms", 250000000},   {".5s", 500000000},
        {"5m", 300000000000}, {"2h", 7200000000000}, {"1d", 86400000000000}, {0},
    };
    static const char *const bad[] = {"",    "0",   "s",   ".",     "-1", "1e3",  "0x10",
                                      "inf", "nan", "1 s", "1.2.3", "1w", "400d", NULL};
    check_readings(parse_duration, good, bad);
}

RUN_TESTS(cmocka_unit_test(every_character_survives_encoding),
          cmocka_unit_test(what_is_no_character_is_spelled_out),
          cmocka_unit_test(controls_and_markup_are_disarmed),
          cmocka_unit_test(any_bytes_become_printable_utf8), cmocka_unit_test(prefixes_and_suffixes),
          cmocka_unit_test(numbers), cmocka_unit_test(durations))
