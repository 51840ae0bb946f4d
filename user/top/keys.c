#include "top/keys.h"

#include "base/text.h"

#define ESCAPE 0x1b
#define DELETE 0x7f

static uint32_t key_of_sequence(uint8_t final, struct bytes parameters)
{
    static const uint32_t numbered[10] = {
        [1] = TOP_KEY_HOME,      [4] = TOP_KEY_END,  [5] = TOP_KEY_PAGE_UP,
        [6] = TOP_KEY_PAGE_DOWN, [7] = TOP_KEY_HOME, [8] = TOP_KEY_END,
    };
    if (final >= 'A' && final <= 'D')
        return TOP_KEY_UP + (uint32_t)(final - 'A');
    if (final == 'H' || final == 'F')
        return final == 'H' ? TOP_KEY_HOME : TOP_KEY_END;
    size_t number = parameters.size == 1 ? (size_t)(parameters.data[0] - '0') : 0;
    return final == '~' && number < COUNT_OF(numbered) && numbered[number] ? numbered[number] : TOP_KEY_NONE;
}

static size_t decode_escape(struct bytes typed, uint32_t *key)
{
    if (typed.size < 2 || (typed.data[1] != '[' && typed.data[1] != 'O')) {
        *key = TOP_KEY_ESCAPE;
        return 1;
    }
    for (size_t at = 2; at < typed.size; at++) {
        if (typed.data[at] >= '@') {
            *key = key_of_sequence(typed.data[at], bytes_of(typed.data + 2, at - 2));
            return at + 1;
        }
    }
    return typed.size;
}

uint32_t top_key_take(struct bytes *typed)
{
    uint32_t key = TOP_KEY_NONE;
    size_t size = typed->data[0] == ESCAPE ? decode_escape(*typed, &key) : utf8_decode(*typed, &key);
    size = MAX(size, 1);
    *typed = bytes_of(typed->data + size, typed->size - size);
    if (key == '\r' || key == '\n')
        return TOP_KEY_ENTER;
    return key == DELETE || key == '\b' ? TOP_KEY_BACKSPACE : key;
}
