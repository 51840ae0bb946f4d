/* The socket that the agent listens on. */
#pragma once

#include "base/error.h"

struct listener {
    int socket; /* the caller's to close */
    bool is_loopback;
    char address[80]; /* HOST:PORT as bound, so with the port that 0 came to */
};

/* HOST:PORT, [IPV6]:PORT, or :PORT for every interface. */
bool listener_open(struct listener *listener, const char *address, struct error *error);
