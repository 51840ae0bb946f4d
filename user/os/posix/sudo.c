#include <stdlib.h>
#include <unistd.h>

#include "base/parse.h"
#include "os/posix/posix.h"

static bool id_from_environment(const char *name, uint64_t *id)
{
    const char *text = getenv(name);
    return text && parse_unsigned(text, id) && *id < UINT32_MAX;
}

bool sudo_invoker(uid_t *uid, gid_t *gid)
{
    uint64_t user;
    uint64_t group;
    if (getuid() != 0 || !id_from_environment("SUDO_UID", &user) || !id_from_environment("SUDO_GID", &group))
        return false;
    *uid = (uid_t)user;
    *gid = (gid_t)group;
    return user != 0;
}
