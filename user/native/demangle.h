/* Makes the names that compilers give to functions readable. */
#pragma once

#include "base/buffer.h"

#define DEMANGLED_MAX_SIZE 1024

/* Appends a C++, Rust or Cython name as its source spells it, without parameters, and any other as it is.
 * Symbol versions and suffixes such as ".cold" and ".isra.0" are dropped. */
void demangle(struct buffer *out, const char *symbol);
