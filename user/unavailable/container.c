#include "os/container.h"

#include <stdlib.h>

#include "unavailable/unavailable.h"

static const char remedy[] = "Name a process with -p, or a program to launch.";

void container_of_process(uint32_t pid, struct container_names *names)
{
    (void)pid;
    *names = (struct container_names){0};
}

struct cgroup *cgroup_open(const char *path, struct error *error)
{
    (void)path;
    refuse(error, "--cgroup works", remedy);
    return NULL;
}

struct cgroup *cgroup_open_container(const char *id_prefix, struct error *error)
{
    (void)id_prefix;
    refuse(error, "--container works", remedy);
    return NULL;
}

/* No group can be opened, so there is none to pass to the rest. */

void cgroup_close(struct cgroup *cgroup)
{
    (void)cgroup;
}

bool cgroup_contains(const struct cgroup *cgroup, uint32_t pid)
{
    (void)cgroup;
    (void)pid;
    abort();
}
