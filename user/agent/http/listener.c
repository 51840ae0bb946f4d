#include "agent/http/listener.h"

#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/parse.h"
#include "base/text.h"

static struct addrinfo *resolve(const char *address, struct error *error)
{
    const char *colon = strrchr(address, ':');
    uint64_t port;
    if (!colon || !parse_unsigned(colon + 1, &port) || port > UINT16_MAX) {
        fail(error, ERROR_USAGE, "--listen cannot be '%s'", address);
        error_remedy(error,
                     "Give HOST:PORT, such as 127.0.0.1:6060 or [::1]:6060, or :PORT for every interface.");
        return NULL;
    }
    size_t bracket = address[0] == '[' && colon[-1] == ']';
    char *host = xmemdup(address + bracket, (size_t)(colon - address) - 2 * bracket);
    struct addrinfo *found = NULL,
                    hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE | AI_NUMERICSERV};
    int failure = getaddrinfo(*host ? host : NULL, colon + 1, &hints, &found);
    if (failure)
        fail(error, ERROR_FAILED, "cannot listen on %s: %s", address, gai_strerror(failure));
    free(host);
    return found;
}

/* Leaves errno set. */
static int listen_at(const struct addrinfo *address)
{
    int descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0)
        return -1;
    setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (address->ai_family == AF_INET6)
        setsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (bind(descriptor, address->ai_addr, address->ai_addrlen) == 0 && listen(descriptor, SOMAXCONN) == 0)
        return descriptor;
    int cause = errno;
    close(descriptor);
    errno = cause;
    return -1;
}

/* Tries the other family only if the system lacks this one, so that a port in use is never half taken. */
static int listen_preferring(const struct addrinfo *addresses, int family)
{
    for (int pass = 0; pass < 2; pass++) {
        for (const struct addrinfo *at = addresses; at; at = at->ai_next) {
            if ((at->ai_family == family) != (pass == 0))
                continue;
            int descriptor = listen_at(at);
            if (descriptor >= 0 || (errno != EAFNOSUPPORT && errno != EADDRNOTAVAIL))
                return descriptor;
        }
    }
    return -1;
}

static void describe(struct listener *listener)
{
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof(bound);
    char host[64] = "", port[8] = "";
    if (getsockname(listener->socket, (struct sockaddr *)&bound, &size) == 0)
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof(host), port, sizeof(port),
                    NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(listener->address, sizeof(listener->address), strchr(host, ':') ? "[%s]:%s" : "%s:%s", host,
             port);
    listener->is_loopback = text_starts_with(host, "127.") || strcmp(host, "::1") == 0;
}

bool listener_open(struct listener *listener, const char *address, struct error *error)
{
    listener->socket = -1;
    struct addrinfo *addresses = resolve(address, error);
    if (!addresses)
        return false;
    /* IPv6's wildcard takes IPv4 as well. */
    listener->socket = listen_preferring(addresses, address[0] == ':' ? AF_INET6 : AF_INET);
    int cause = errno;
    freeaddrinfo(addresses);
    if (listener->socket < 0) {
        fail(error, ERROR_FAILED, "cannot listen on %s: %s", address, strerror(cause));
        return error_remedy(error, "Choose another address with --listen.");
    }
    describe(listener);
    return true;
}
