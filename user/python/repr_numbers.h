/* The part of python/repr.h that spells numbers. */
#pragma once

#include "python/objects.h"

void repr_add_int(struct heap *heap, uint64_t object, struct buffer *out);
void repr_add_float(double value, struct buffer *out);
void repr_add_complex(double real, double imaginary, struct buffer *out);
