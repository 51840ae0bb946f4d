/* What the name of a control group says. Only text: nothing here touches the system. */
#pragma once

#include "base/bytes.h"

/* The id of the innermost container on a path of groups, however its runtime spells it; or nothing. */
struct bytes cgroup_name_container(const char *path);

#define POD_UID_SIZE 37

/* The UID of the innermost Kubernetes pod on a path of groups; or "". */
void cgroup_name_pod(const char *path, char uid[POD_UID_SIZE]);

/* Inside a cgroup namespace the kernel names groups from the namespace's root, climbing with "/.." only as
 * far as it must. Returns what follows those steps, "" for nothing, and counts them. */
const char *cgroup_name_descent(const char *name, unsigned *climbs);

/* Whether the group `name` is `ancestor` or below it. Both are spelled as the kernel spells them. */
bool cgroup_name_is_within(const char *name, const char *ancestor);
