#include "fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

static size_t below(unsigned *seed, size_t limit)
{
    return (size_t)rand_r(seed) % limit;
}

/* The offset of a word that is not 0, if one is found soon. Two more words follow it. */
static size_t pick_word(const uint8_t *data, size_t size, unsigned *seed)
{
    uint64_t word = 0;
    size_t at = 0;
    for (int i = 0; i < 1000 && !word; i++) {
        at = below(seed, size / WORD_SIZE - 2) * WORD_SIZE;
        memcpy(&word, data + at, WORD_SIZE);
    }
    return at;
}

static void change_number(uint8_t *at, unsigned *seed)
{
    static const uint64_t extremes[] = {0,         1,          0x7fff,    0x1000000,       INT32_MAX,
                                        1U << 31,  UINT32_MAX, INT64_MAX, INT64_MAX + 1UL, UINT64_MAX - 7,
                                        UINT64_MAX};
    size_t width = (size_t)1 << below(seed, 4);
    uint64_t number = 0;
    at += below(seed, WORD_SIZE / width) * width;
    memcpy(&number, at, width);
    if (below(seed, 2))
        number = extremes[below(seed, COUNT_OF(extremes))];
    else
        number += (below(seed, 17) - 8) << (3 * below(seed, 2));
    memcpy(at, &number, width);
}

static void mutate_once(uint8_t *data, size_t size, unsigned *seed)
{
    uint8_t *at = data + pick_word(data, size, seed) + below(seed, 2) * WORD_SIZE;
    size_t near = MIN((size_t)(at - data) / WORD_SIZE, 32);
    switch (below(seed, 6)) {
    case 0: /* these two make rings, and objects of the wrong type */
        memmove(at, data + pick_word(data, size, seed), WORD_SIZE);
        break;
    case 1:
        memmove(at, at - below(seed, near + 1) * WORD_SIZE, WORD_SIZE);
        break;
    case 2:
    case 3:
        change_number(at, seed);
        break;
    default:
        LLVMFuzzerMutate(at, WORD_SIZE, WORD_SIZE);
    }
}

size_t mutate_in_place(uint8_t *data, size_t size, unsigned seed)
{
    if (size < 3 * WORD_SIZE)
        return size;
    for (size_t left = (size_t)1 << below(&seed, 4); left > 0; left--)
        mutate_once(data, size, &seed);
    return below(&seed, 200) ? size : 1 + pick_word(data, size, &seed) + below(&seed, WORD_SIZE);
}
