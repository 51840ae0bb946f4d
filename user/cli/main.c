#include <string.h>

#include "cli/help.h"
#include "cli/spelling.h"

static const struct command *find_command(const char *name, struct error *error)
{
    struct spelling spelling = spelling_of(bytes_of_string(name));
    for (size_t i = 0; command_at(i); i++) {
        if (strcmp(command_at(i)->name, name) == 0)
            return command_at(i);
        spelling_consider(&spelling, command_at(i)->name);
    }
    if (name[0] == '-')
        fail(error, ERROR_USAGE, "a command must come before '%s'", name);
    else
        fail(error, ERROR_USAGE, "unknown command '%s'", name);
    if (spelling.closest)
        error_remedy(error, "Did you mean 'pyebpf %s'?", spelling.closest);
    else
        error_remedy(error, "'pyebpf --help' lists the commands.");
    return NULL;
}

static bool is_either(const char *word, const char *one, const char *other)
{
    return strcmp(word, one) == 0 || strcmp(word, other) == 0;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        help_print_overview(stderr);
        return 2;
    }
    if (is_either(argv[1], "-V", "--version")) {
        puts("pyebpf " PYEBPF_VERSION);
        return command_finish_printing();
    }
    if (strcmp(argv[1], "--man") == 0) {
        help_print_manual(stdout);
        return command_finish_printing();
    }
    bool wants_help = is_either(argv[1], "-h", "--help") || strcmp(argv[1], "help") == 0;
    if (wants_help && argc == 2) {
        help_print_overview(stdout);
        return command_finish_printing();
    }
    struct error error;
    const struct command *command = find_command(argv[wants_help ? 2 : 1], &error);
    if (!command)
        return error_report(&error);
    if (!wants_help)
        return command_run(command, argv + 2);
    help_print_command(command, stdout);
    return command_finish_printing();
}
