#include "base/hash.h"

static uint64_t fold(uint64_t a, uint64_t b)
{
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_bytes(struct bytes data)
{
    const uint64_t odd_a = 0x9e3779b97f4a7c15, odd_b = 0xd6e8feb86659fd93;
    uint64_t state = odd_b + data.size, words[2];
    size_t at = 0;
    for (; data.size - at >= sizeof(words); at += sizeof(words)) {
        memcpy(words, data.data + at, sizeof(words));
        state += fold(words[0] ^ odd_a, words[1] ^ state);
    }
    words[0] = words[1] = 0;
    if (at < data.size)
        memcpy(words, data.data + at, data.size - at);
    return fold(state + fold(words[0] ^ odd_a, words[1] ^ state), odd_b);
}
