#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#include "os/posix/posix.h"

/* macOS calls the hard limit infinite, yet refuses a soft one above this. */
#define PORTABLE_DESCRIPTOR_LIMIT 10240
/* Never spare, however low the limit. */
#define RESERVED_DESCRIPTORS 16

void descriptors_raise_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur == limit.rlim_max)
        return;
    limit.rlim_cur =
        limit.rlim_max == RLIM_INFINITY ? MAX(limit.rlim_cur, PORTABLE_DESCRIPTOR_LIMIT) : limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

bool descriptor_is_spare(int fd)
{
    /* Each new descriptor is the lowest free one, so its number is a count of those in use. */
    struct rlimit limit;
    return fd >= 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           (rlim_t)fd * 2 + RESERVED_DESCRIPTORS < limit.rlim_cur;
}

void descriptor_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}
