#include "made_image.h"

#include <sys/mman.h>
#include <unistd.h>

#include "unit.h"

#define LOADED_AT UINT64_C(0x7000000000)
#define MUTATIONS 3000

void put_number(struct made_image *made, uint64_t value, size_t size)
{
    put_number_at(made, made->at, value, size);
    made->at += size;
}

void put_text(struct made_image *made, const char *text, size_t size)
{
    memset(made->bytes + made->at, 0, size);
    memcpy(made->bytes + made->at, text, MIN(size, strlen(text)));
    made->at += size;
}

void put_number_at(struct made_image *made, size_t offset, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        made->bytes[offset + i] = (uint8_t)(value >> (8 * i));
}

struct image *image_of_bytes(struct bytes bytes, enum image_cpu cpu, struct error *error)
{
    int fd = memfd_create("image", 0);
    assert_int_equal(write(fd, bytes.data, bytes.size), bytes.size);
    return image_open_file(fd, cpu, error);
}

struct image *made_image_in_file(const struct made_image *made, struct error *error)
{
    return image_of_bytes(bytes_of(made->bytes, sizeof(made->bytes)), IMAGE_CPU_OTHER, error);
}

static bool read_loaded(void *context, uint64_t address, void *data, size_t size)
{
    struct made_image *made = context;
    made->reads++;
    uint64_t offset = address - LOADED_AT;
    if (offset > MADE_IMAGE_SIZE || size > MADE_IMAGE_SIZE - offset)
        return false;
    memcpy(data, made->bytes + offset, size);
    return true;
}

struct image *made_image_in_memory(struct made_image *made, struct error *error)
{
    return image_open_memory((struct image_memory){read_loaded, made}, LOADED_AT, error);
}

uint64_t address_of_symbol(struct image *image, const char *name)
{
    uint64_t address;
    return image_find_symbol(image, name, &address) ? address : 0;
}

void assert_image_refused(const struct made_image *made, enum error_kind kind, const char *words)
{
    struct error error;
    assert_null(made_image_in_file(made, &error));
    if (error.kind != kind || !strstr(error.message, words))
        fail_msg("kind %d: %s\n", error.kind, error.message);
}

/* Near a byte that is in use, since most of an image is empty. */
static void mutate(const struct made_image *original, struct made_image *made, uint64_t *seed)
{
    static const uint64_t extremes[] = {0, 1, 0x7fffffff, 0x80000000, UINT32_MAX, UINT64_MAX - 8, UINT64_MAX};
    size_t at = random_below(seed, MADE_IMAGE_SIZE - 8);
    while (!original->bytes[at])
        at = random_below(seed, MADE_IMAGE_SIZE - 8);
    if (random_below(seed, 2))
        made->bytes[at + random_below(seed, 8)] = (uint8_t)random_below(seed, 256);
    else
        put_number_at(made, at & ~(size_t)3, extremes[random_below(seed, COUNT_OF(extremes))],
                      4U << random_below(seed, 2));
}

static void use_image(struct image *image, const char *symbol, const char *section)
{
    uint8_t data[64];
    struct image_range range = {0};
    image_find_section(image, section, &range);
    image_read(image, range.address, data, sizeof(data));
    image_read(image, address_of_symbol(image, symbol), data, sizeof(data));
    assert_int_equal(address_of_symbol(image, "no_such_symbol"), 0);
    for (size_t i = 0; i < image_segment_count(image); i++)
        assert_true(image_segment(image, i)->size <= UINT64_MAX - image_segment(image, i)->address);
}

void assert_mutations_are_harmless(const struct made_image *made, const char *symbol, const char *section)
{
    uint64_t seed = 1;
    size_t opened = 0;
    for (size_t i = 0; i < MUTATIONS; i++) {
        struct made_image changed = *made;
        for (uint32_t left = random_below(&seed, 3) + 1; left > 0; left--)
            mutate(made, &changed, &seed);
        size_t size = i % 10 == 0 ? random_below(&seed, 1024) : MADE_IMAGE_SIZE;
        struct error error = {0};
        struct image *image = i % 2 ? made_image_in_memory(&changed, &error)
                                    : image_of_bytes(bytes_of(changed.bytes, size), IMAGE_CPU_OTHER, &error);
        assert_true(image || error.message[0]);
        if (image)
            use_image(image, symbol, section);
        opened += image != NULL;
        image_close(image);
    }
    assert_in_range(opened, MUTATIONS / 10, MUTATIONS * 9 / 10);
}
