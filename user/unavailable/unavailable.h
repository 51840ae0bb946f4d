/* This folder stands in for what exists only on Linux. Each function refuses, or finds nothing. */
#pragma once

#include "base/error.h"

/* Sets ERROR_UNSUPPORTED, with "WHAT only on Linux". */
static inline void refuse(struct error *error, const char *what, const char *remedy)
{
    fail(error, ERROR_UNSUPPORTED, "%s only on Linux", what);
    error_remedy(error, "%s", remedy);
}
