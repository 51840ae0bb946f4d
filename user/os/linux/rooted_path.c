#include "os/linux/rooted_path.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "os/posix/posix.h"

#define MAX_LINKS 40
#define MAX_DEPTH 128

/* Resolved by hand, because openat2 needs Linux 5.6 and is missing from many seccomp profiles. */
struct resolution {
    int root;
    int handles[MAX_DEPTH]; /* of each step down from the root */
    size_t depth;
    size_t links;
    char *path;
    size_t offset; /* of what is left of it */
};

int reopen_if_regular(int handle)
{
    struct stat status;
    int fd = -1;
    if (handle >= 0 && fstat(handle, &status) == 0 && S_ISREG(status.st_mode)) {
        char path[32];
        snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
        fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    }
    descriptor_close(&handle);
    return fd;
}

static void climb_to(struct resolution *resolution, size_t depth)
{
    while (resolution->depth > depth)
        close(resolution->handles[--resolution->depth]);
}

/* Puts the target of the link that was just stepped on in front of the rest of the path. */
static bool follow_link(struct resolution *resolution)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(resolution->handles[resolution->depth - 1], "", target, sizeof(target));
    if (length <= 0 || length == (ssize_t)sizeof(target) || ++resolution->links > MAX_LINKS)
        return false;
    climb_to(resolution, target[0] == '/' ? 0 : resolution->depth - 1);
    char *path = xasprintf("%.*s/%s", (int)length, target, resolution->path + resolution->offset);
    free(resolution->path);
    resolution->path = path;
    resolution->offset = 0;
    return true;
}

static bool step(struct resolution *resolution)
{
    char *name = resolution->path + resolution->offset;
    size_t length = strcspn(name, "/");
    resolution->offset += length + (name[length] == '/');
    name[length] = 0;
    if (length == 0 || strcmp(name, ".") == 0)
        return true;
    if (strcmp(name, "..") == 0) {
        climb_to(resolution, resolution->depth - (resolution->depth > 0));
        return true;
    }
    if (resolution->depth == MAX_DEPTH)
        return false;

    int folder = resolution->depth ? resolution->handles[resolution->depth - 1] : resolution->root;
    int handle = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (handle < 0)
        return false;
    resolution->handles[resolution->depth++] = handle;
    struct stat status;
    return fstat(handle, &status) == 0 && (!S_ISLNK(status.st_mode) || follow_link(resolution));
}

int rooted_path_open(int root, const char *path)
{
    struct resolution resolution = {.root = root, .path = xstrdup(path)};
    bool is_found = true;
    while (is_found && resolution.path[resolution.offset])
        is_found = step(&resolution);
    int handle = is_found && resolution.depth > 0 ? resolution.handles[--resolution.depth] : -1;
    climb_to(&resolution, 0);
    free(resolution.path);
    return reopen_if_regular(handle);
}
