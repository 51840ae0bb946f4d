/* --help, and the wording that it shares with the man page and the completions. */
#pragma once

#include "base/buffer.h"
#include "cli/command.h"

#define HELP_TAGLINE "a sampling profiler for CPython"
#define HELP_ENVIRONMENT "Each option can also be set in the environment: PYEBPF_RATE stands for --rate."

void help_print_overview(FILE *out);
void help_print_command(const struct command *command, FILE *out);
void help_print_manual(FILE *out);

const char *help_value_name(const struct option_spec *option);
/* Adds "a, b or c". */
void help_add_choices(struct buffer *out, const struct option_spec *option);
/* Adds the option's help, followed by its choices. */
void help_add_explanation(struct buffer *out, const struct option_spec *option);
