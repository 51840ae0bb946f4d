/* Samples the threads of one Python process, a round at a time. */
#pragma once

#include "backend/poll/reader.h"
#include "backend/sampler.h"

/* What all targets share. */
struct sampling {
    struct sampler_options options;
    struct sampler_sink sink;
    struct stack_reader *reader;
    uint64_t period_ns;
    uint64_t losses[LOSS_REASON_COUNT];

    /* The current round. */
    uint64_t now_ns;
    uint64_t tick;          /* the last that it stands for */
    uint64_t ticks;         /* how many it stands for */
    uint64_t skipped_ticks; /* before those, if it came too late to stand for all since the last */
};

struct target;

/* The process must outlive the target. */
struct target *target_create(struct sampling *sampling, struct process *process, struct record_header header,
                             const struct python_runtime *runtime, uint64_t code_salt);
/* Accepts NULL. */
void target_destroy(struct target *target);

/* Fails only where the process cannot be paused. */
bool target_sample(struct target *target, struct error *error);
/* Delivers the time of the threads that have stayed blocked. */
void target_flush(struct target *target);
/* Has its code described again. */
void target_set_code_salt(struct target *target, uint64_t code_salt);
