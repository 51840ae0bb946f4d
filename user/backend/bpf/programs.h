/* Loads the kernel programs and attaches those that follow processes. */
#pragma once

#include "backend/sampler.h"
#include "bpf/control.h"

#include <sampler.skel.h>

/* Nothing is pinned, so everything goes with sampler_bpf__destroy or the end of pyebpf. */
struct sampler_bpf *programs_load(const struct sampler_options *options, struct error *error);
