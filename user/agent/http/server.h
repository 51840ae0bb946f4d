/* An HTTP server for GET and HEAD: a thread and one request for each connection, and a limit on how many
 * there are and how long a client may take. The only user of libmicrohttpd. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

struct request {
    const char *path;
    struct vector query;       /* struct pair, decoded */
    const char *host;          /* the Host header; this and the next two may be NULL */
    const char *authorization; /* the header */
    const char *password;      /* of basic authentication */
    struct connection *connection;
};

struct response {
    unsigned status; /* starts as 200 */
    struct buffer body;
    struct vector headers; /* struct pair; Content-Type starts as plain text */
};

/* Replaces the body with one line of plain text. */
void response_refuse(struct response *response, unsigned status, const char *format, ...) PRINTF_LIKE(3, 4);

/* Whether the client has hung up. */
bool request_is_abandoned(const struct request *request);
/* For costly requests: takes one of a few places until the answer has been sent, or else refuses with 429. */
bool request_take_place(struct request *request, struct response *response);

typedef void server_handler(void *context, struct request *request, struct response *response);

/* Takes over the listening socket if it succeeds. */
struct server *server_start(int socket, server_handler *handle, void *context, struct error *error);
/* Cuts off the clients that are past their time. Call it every second or so. */
void server_expire(struct server *server);
/* Gives answers under way a moment to finish. No handler may still be waiting. Accepts NULL. */
void server_stop(struct server *server);
