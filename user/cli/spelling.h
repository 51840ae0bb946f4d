/* Guesses which word was meant by one that matches none. */
#pragma once

#include "base/bytes.h"

struct spelling {
    struct bytes typed;
    const char *closest; /* NULL until a word comes close enough */
    size_t distance;     /* a word must be nearer than this to take its place */
};

struct spelling spelling_of(struct bytes typed);
void spelling_consider(struct spelling *spelling, const char *word);
