/* Finds a private variable through an exported function that only returns it. */
#pragma once

#include "image/image.h"

/* `code` is the start of the function at `address`. Returns the variable's address, or 0 if the function
 * does not begin by loading one. */
uint64_t getter_variable(enum image_cpu cpu, struct bytes code, uint64_t address);
