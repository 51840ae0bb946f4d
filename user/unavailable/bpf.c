#include "backend/sampler.h"
#include "unavailable/unavailable.h"

struct sampler *bpf_sampler_create(const struct sampler_options *options, struct sampler_sink sink,
                                   struct error *error)
{
    (void)options;
    (void)sink;
    refuse(error, "the BPF backend works", "Use --backend user.");
    return NULL;
}
