/* Says why the kernel will not sample, and what to change. Each returns false with the error set. */
#pragma once

#include "backend/sampler.h"

/* What can be known before loading anything. True if nothing stands in the way. */
bool diagnose_kernel(const struct sampler_options *options, struct error *error);
/* `cause` is an errno. */
bool diagnose_load_failure(int cause, struct error *error);
bool diagnose_timer_failure(int cause, struct error *error);
