/* The search for the runtime of a watched process: when to look, when to look again, and when to give up.
 * Private to targets.c. */
#pragma once

#include "session/targets.h"

/* A new program has its libraries within a few milliseconds. */
#define SEARCH_FIRST_DELAY_NS (NS_PER_MS / 2)

void search_plan(struct targets *targets, struct target *target, uint64_t delay_ns);
/* Plans a look, because a sample found that the process has mapped more code. */
void search_heed_new_code(struct targets *targets, struct target *target);

/* Looks once, and plans any further look. Gives the id of a new process that stands for the target, or 0. */
uint32_t search_attempt(struct targets *targets, struct target *target);
/* The first look at a process that the user named, with a short wait for Python to appear. Sets `delegate`
 * as search_attempt gives it. False if there is no hope of sampling the process. */
bool search_named(struct targets *targets, struct target *target, uint32_t *delegate, struct error *error);
