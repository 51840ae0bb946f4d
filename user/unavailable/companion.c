#include "os/companion.h"

#include "unavailable/unavailable.h"

void companion_execute(const char *name, char *const *arguments, struct error *error)
{
    (void)name, (void)arguments;
    refuse(error, "the agent runs", "Use `pyebpf record` or `pyebpf top`.");
}
