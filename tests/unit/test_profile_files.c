#include "unit.h"

#include <stdlib.h>
#include <zlib.h>

#include "format/readers.h"
#include "format/writers.h"

#define ROUNDS 1500

static const char raw_text[] = "process 7:\"a b\";thread (8): t;main (a.py:1);f (lib.so) 20\r\n"
                               "main (a.py:2);[GIL held by];g (x (y)/b.py:3) 5\n";

static uint32_t string(struct profile *profile, const char *text)
{
    return profile_add_string(profile, bytes_of_string(text));
}

static struct profile *native_profile(void)
{
    struct profile *profile = profile_create(MODE_GIL_WAIT, 7);
    struct profile_frame frame = {
        .kind = PROFILE_FRAME_NATIVE,
        .name = string(profile, "deflate"),
        .library = string(profile, "/lib/libz.so.1"),
        .build_id = string(profile, "c0ffee"),
        .offset = 0x1234,
    };
    struct profile_labels labels = {9,
                                    8,
                                    2,
                                    string(profile, "app"),
                                    string(profile, "t"),
                                    string(profile, "box"),
                                    string(profile, "web-0")};
    uint32_t stack = profile_add_stack(profile, EMPTY_STACK, profile_add_frame(profile, &frame));
    profile_add_event(
        profile, &(struct profile_event){.key = {stack, profile_add_labels(profile, &labels)}, .ticks = 3});
    profile->info.losses[LOSS_TORN] = 4;
    profile->info.start_ns = 5;
    profile->info.duration_ns = 6;
    return profile;
}

static struct buffer written(const struct format *format, const struct profile *profile)
{
    char *data;
    size_t size;
    struct error error;
    FILE *stream = open_memstream(&data, &size);
    assert_true(format->write(profile, &(struct format_options){.threads = true, .processes = true}, stream,
                              &error) ||
                error.kind == ERROR_UNSUPPORTED);
    fclose(stream);
    return (struct buffer){(uint8_t *)data, size, size + 1};
}

static struct profile *read_back(struct bytes data)
{
    struct error error;
    struct read_facts facts;
    FILE *stream = fmemopen((void *)data.data, data.size, "rb");
    struct profile *profile = read_profile(stream, "file", 100, &facts, &error);
    fclose(stream);
    assert_true(profile || strncmp(error.message, "file: ", 6) == 0);
    return profile;
}

TEST(pprof_keeps_mappings_labels_and_losses)
{
    struct profile *original = native_profile();
    struct buffer file = written(&pprof_format, original);
    struct profile *copy = read_back(buffer_bytes(&file));
    const struct profile_frame *frame = profile_frame(copy, 0);
    const struct profile_labels *labels = profile_labels(copy, 0);
    assert_int_equal(frame->kind, PROFILE_FRAME_NATIVE);
    assert_string_equal(profile_string(copy, frame->library), "/lib/libz.so.1");
    assert_string_equal(profile_string(copy, frame->build_id), "c0ffee");
    assert_int_equal(frame->offset, 0x1234);
    assert_true(labels->tid == 9 && labels->pid == 8 && labels->interpreter == 2);
    assert_string_equal(profile_string(copy, labels->container), "box");
    assert_string_equal(profile_string(copy, labels->pod), "web-0");
    assert_memory_equal(&copy->info, &original->info, sizeof(copy->info));
    buffer_free(&file);
    profile_destroy(copy);
    profile_destroy(original);
}

TEST(pieces_can_end_anywhere)
{
    static const uint8_t utf16[] = {0xff, 0xfe, 0x3d, 0xd8, 0x0d, 0xdc, ' ', 0,
                                    '7',  0,    '\r', 0,    '\n', 0,    '!', 0};
    struct profile *profile = profile_create(MODE_CPU, 100);
    struct error error;
    struct raw_reader *reader =
        raw_reader_create(profile, &(struct read_facts){0}, bytes_of(utf16, sizeof(utf16)));
    for (size_t i = 0; i < sizeof(utf16); i++)
        assert_true(raw_reader_feed(reader, bytes_of(utf16 + i, 1), &error));
    assert_false(raw_reader_feed(reader, (struct bytes){0}, &error));
    assert_non_null(strstr(error.message, "line 2:"));
    assert_string_equal(profile_string(profile, profile_frame(profile, 0)->name), "\xf0\x9f\x90\x8d");
    assert_int_equal(profile->info.ticks, 7);
    raw_reader_destroy(reader);
    profile_destroy(profile);
}

/* Whatever is still accepted must be writable in every format, and keep its total through raw. */
static void check_damaged_copies(struct bytes sound)
{
    uint64_t seed = 1;
    int accepted = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        struct buffer damaged = {0};
        buffer_add(&damaged, sound.data, sound.size - random_below(&seed, 2) * random_below(&seed, 20));
        for (size_t i = 0; i <= round % 3; i++)
            damaged.data[random_below(&seed, damaged.size)] =
                random_below(&seed, 2) ? random_below(&seed, 256)
                                       : sound.data[random_below(&seed, sound.size)];
        struct profile *profile = read_back(buffer_bytes(&damaged));
        buffer_free(&damaged);
        if (!profile)
            continue;
        if (profile->info.ticks < 10000) {
            struct buffer any = written(format_at(round % 9), profile);
            buffer_free(&any);
        }
        struct buffer raw = written(&raw_format, profile);
        struct profile *again = raw.size ? read_back(buffer_bytes(&raw)) : NULL;
        assert_int_equal(again ? again->info.ticks : 0, profile->info.ticks);
        accepted++;
        buffer_free(&raw);
        profile_destroy(again);
        profile_destroy(profile);
    }
    assert_in_range(accepted, ROUNDS / 20, ROUNDS - 1);
}

TEST(damaged_raw_is_refused_or_read)
{
    check_damaged_copies(bytes_of_string(raw_text));
}

TEST(damaged_pprof_is_refused_or_read)
{
    struct profile *profile = native_profile();
    struct buffer packed = written(&pprof_format, profile);
    uint8_t plain[1024];
    z_stream stream = {
        .next_in = packed.data, .avail_in = packed.size, .next_out = plain, .avail_out = sizeof(plain)};
    assert_int_equal(inflateInit2(&stream, MAX_WBITS + 16), Z_OK);
    assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
    check_damaged_copies(bytes_of(plain, stream.total_out));
    inflateEnd(&stream);
    buffer_free(&packed);
    profile_destroy(profile);
}

RUN_TESTS(cmocka_unit_test(pprof_keeps_mappings_labels_and_losses), cmocka_unit_test(pieces_can_end_anywhere),
          cmocka_unit_test(damaged_raw_is_refused_or_read),
          cmocka_unit_test(damaged_pprof_is_refused_or_read))
