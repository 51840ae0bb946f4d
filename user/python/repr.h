/* Spells an object as Python's repr() does, without running any of the process's code. */
#pragma once

#include "python/objects.h"

/* Once this many bytes are written, "..." stands for the rest of each string and container. */
#define REPR_MAX_SIZE 256
/* A container that lies deeper, or inside itself, is spelled like "[...]". */
#define REPR_MAX_DEPTH 6

/* Appends valid UTF-8. None, numbers, strings, bytes and the built-in containers are exact within those
 * limits. An instance of a subclass is its type's name around its base's spelling, and anything else
 * "<Name object at 0x...>". */
void repr_add(struct heap *heap, uint64_t object, struct buffer *out);
