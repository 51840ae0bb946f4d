/* Linked only into the static program. To look up a user, glibc would load the modules that the machine's
 * nsswitch.conf names, which were built for another glibc; the linker warns of that. Only "files" is built
 * in. */
#include <nss.h>

__attribute__((constructor)) static void use_only_local_users(void)
{
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("group", "files");
    __nss_configure_lookup("initgroups", "files");
}
