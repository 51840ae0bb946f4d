/* Finds a control group by its path or its container, and tells which processes are in it. */
#include "os/container.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/text.h"
#include "os/linux/cgroup_names.h"
#include "os/linux/cgroup_tables.h"

#define MAX_DEPTH 32

struct cgroup {
    char *folder;
    char *name; /* as /proc/PID/cgroup spells it for us */
    uint64_t id;
    int hierarchy;
};

/* Visits a folder and those below it, but none below one for which `visit` returns false. */
static void walk_groups(const char *path, unsigned depth, bool (*visit)(void *, const char *), void *context)
{
    DIR *folder = visit(context, path) && depth < MAX_DEPTH ? opendir(path) : NULL;
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_type != DT_DIR || strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        char *child = xasprintf("%s/%s", path, entry->d_name);
        walk_groups(child, depth + 1, visit, context);
        free(child);
    }
    closedir(folder);
}

static bool look_for_self(void *context, const char *folder)
{
    bool *found = context;
    char *path = xasprintf("%s/cgroup.procs", folder);
    FILE *members = *found ? NULL : fopen(path, "re");
    free(path);
    if (members) {
        for (char line[32]; !*found && fgets(line, sizeof(line), members);)
            *found = strtol(line, NULL, 10) == getpid();
        fclose(members);
    }
    return !*found;
}

static bool holds_self(const char *folder, size_t size)
{
    bool found = false;
    char *prefix = xmemdup(folder, size);
    walk_groups(prefix, 0, look_for_self, &found);
    free(prefix);
    return found;
}

/* A mount from outside our cgroup namespace has a root such as "/../..". Steps from there back down towards
 * us cancel those climbs in the kernel's spelling, and only finding ourselves tells which steps they are. */
static char *name_of_folder(const struct cgroup_mount *mount, const char *folder)
{
    unsigned climbs;
    const char *root = cgroup_name_descent(mount->root, &climbs);
    const char *below = folder + strlen(mount->folder);
    for (; climbs && !*root && *below; climbs--) {
        const char *next = strchrnul(below + 1, '/');
        if (!holds_self(folder, (size_t)(next - folder)))
            break;
        below = next;
    }
    struct buffer name = {0};
    while (climbs--)
        buffer_add_string(&name, "/..");
    buffer_printf(&name, "%s%s", root, below);
    return buffer_release(&name);
}

/* NULL unless `path` is a folder in this mount. */
static struct cgroup *open_in_mount(const struct cgroup_mount *mount, const char *path)
{
    char folder[PATH_MAX];
    struct stat status;
    if (!realpath(path, folder) || stat(folder, &status) != 0 || !S_ISDIR(status.st_mode) ||
        status.st_dev != mount->device || !cgroup_name_is_within(folder, mount->folder))
        return NULL;
    struct cgroup *cgroup = xcalloc(1, sizeof(*cgroup));
    *cgroup = (struct cgroup){
        .folder = xstrdup(folder),
        .name = name_of_folder(mount, folder),
        .id = status.st_ino,
        .hierarchy = mount->hierarchy,
    };
    return cgroup;
}

static struct cgroup *open_folder_or_name(const struct vector *mounts, const char *path)
{
    struct cgroup *cgroup = NULL;
    for (size_t i = mounts->count; !cgroup && i-- > 0;)
        cgroup = open_in_mount(vector_at(mounts, i), path);
    for (size_t i = 0; !cgroup && i < mounts->count; i++) {
        const struct cgroup_mount *mount = vector_at(mounts, i);
        char *folder = xasprintf("%s/%s", mount->folder, path);
        cgroup = open_in_mount(mount, folder);
        free(folder);
    }
    return cgroup;
}

struct cgroup *cgroup_open(const char *path, struct error *error)
{
    struct vector mounts = VECTOR_OF(struct cgroup_mount);
    cgroup_list_mounts(&mounts);
    struct cgroup *cgroup = *path ? open_folder_or_name(&mounts, path) : NULL;
    cgroup_mounts_free(&mounts);
    if (!cgroup) {
        fail(error, ERROR_FAILED, "there is no control group '%s'", path);
        error_remedy(error, "Give a folder under /sys/fs/cgroup, or a name from /proc/PID/cgroup.");
    } else if (cgroup->hierarchy < 0) {
        fail(error, ERROR_UNSUPPORTED, "%s is in a cgroup v1 hierarchy without controllers", cgroup->folder);
        error_remedy(error, "Give the same group under another mount, such as /sys/fs/cgroup/pids.");
        cgroup_close(cgroup);
        return NULL;
    }
    return cgroup;
}

struct container_search {
    const char *prefix;
    const struct cgroup_mount *mount;
    struct cgroup *found;
    struct buffer rival; /* the id of a second match */
};

static bool look_for_container(void *context, const char *folder)
{
    struct container_search *search = context;
    struct bytes id = cgroup_name_container(strrchr(folder, '/'));
    size_t size = strlen(search->prefix);
    if (id.size < size || strncasecmp((const char *)id.data, search->prefix, size) != 0)
        return true;
    if (!search->found)
        search->found = open_in_mount(search->mount, folder);
    else if (!search->rival.size && !bytes_equal(id, cgroup_name_container(search->found->folder)))
        buffer_add(&search->rival, id.data, id.size);
    return false;
}

static bool find_container(struct container_search *search, struct error *error)
{
    struct vector mounts = VECTOR_OF(struct cgroup_mount);
    cgroup_list_mounts(&mounts);
    for (size_t i = 0; i < mounts.count; i++) {
        search->mount = vector_at(&mounts, i);
        if (search->mount->hierarchy >= 0)
            walk_groups(search->mount->folder, 0, look_for_container, search);
    }
    cgroup_mounts_free(&mounts);
    if (!search->found) {
        fail(error, ERROR_FAILED, "no container's id starts with '%s'", search->prefix);
        return error_remedy(error, "`pyebpf ps` lists the ids. Inside a container, mount the host's "
                                   "/sys/fs/cgroup to see the others.");
    }
    if (search->rival.size) {
        fail(error, ERROR_FAILED, "'%s' fits more than one container: %.64s and %s", search->prefix,
             (const char *)cgroup_name_container(search->found->folder).data, buffer_string(&search->rival));
        return error_remedy(error, "Give more digits of the id.");
    }
    return true;
}

struct cgroup *cgroup_open_container(const char *id_prefix, struct error *error)
{
    const char *scheme_end = strstr(id_prefix, "://");
    struct container_search search = {.prefix = scheme_end ? scheme_end + strlen("://") : id_prefix};
    if (!*search.prefix || search.prefix[strspn(search.prefix, HEX_DIGITS "ABCDEF")]) {
        fail(error, ERROR_USAGE, "'%s' is not a container's id", id_prefix);
        error_remedy(error, "Give the first hex digits of the id, as `pyebpf ps` or `docker ps` shows them.");
        return NULL;
    }
    if (!find_container(&search, error)) {
        cgroup_close(search.found);
        search.found = NULL;
    }
    buffer_free(&search.rival);
    return search.found;
}

void cgroup_close(struct cgroup *cgroup)
{
    if (!cgroup)
        return;
    free(cgroup->folder);
    free(cgroup->name);
    free(cgroup);
}

static bool is_within(void *context, int hierarchy, const char *name)
{
    const struct cgroup *cgroup = context;
    return hierarchy == cgroup->hierarchy && cgroup_name_is_within(name, cgroup->name);
}

bool cgroup_contains(const struct cgroup *cgroup, uint32_t pid)
{
    return cgroup_find_membership(pid, is_within, (void *)cgroup);
}

uint64_t cgroup_id(const struct cgroup *cgroup)
{
    return cgroup->id;
}

int cgroup_hierarchy(const struct cgroup *cgroup)
{
    return cgroup->hierarchy;
}
