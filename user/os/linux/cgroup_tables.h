/* The kernel's tables of control groups: where they are mounted, and which ones a process is in. */
#pragma once

#include <sys/types.h>

#include "base/vector.h"

struct cgroup_mount {
    char *folder;
    char *root; /* the name of the group that is mounted there */
    dev_t device;
    int hierarchy; /* 0 for v2; -1 for a v1 hierarchy without controllers */
};

/* Appends struct cgroup_mount items, v2 first. */
void cgroup_list_mounts(struct vector *mounts);
void cgroup_mounts_free(struct vector *mounts);

/* Offers the name of the process's group in each hierarchy until `accept` returns true, and says if it did.
 */
bool cgroup_find_membership(uint32_t pid, bool (*accept)(void *context, int hierarchy, const char *name),
                            void *context);
