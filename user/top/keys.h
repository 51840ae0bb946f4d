/* Turns what a VT terminal sends into keys. */
#pragma once

#include "base/bytes.h"

/* A key is a Unicode character, or one of these. */
enum {
    TOP_KEY_NONE = 0x110000, /* a sequence that means nothing here */
    TOP_KEY_UP,
    TOP_KEY_DOWN,
    TOP_KEY_RIGHT,
    TOP_KEY_LEFT,
    TOP_KEY_HOME,
    TOP_KEY_END,
    TOP_KEY_PAGE_UP,
    TOP_KEY_PAGE_DOWN,
    TOP_KEY_ENTER,
    TOP_KEY_ESCAPE,
    TOP_KEY_BACKSPACE,
};

/* Takes the first key off `typed`, which is not empty. */
uint32_t top_key_take(struct bytes *typed);
