/* The request, its response, and the end of the connection. */
#ifndef PQTLS_HTTP_H
#define PQTLS_HTTP_H

#include "connection.h"

#include <string.h>

enum {
    REQUEST_BYTES = 512,
    FOREIGN_BYTES = 1 << 16, /* The most that is read from a server that is not the lab's. */
    FOREIGN_US = 1000000,    /* And the longest wait for it to close. */
};

static inline const char *method_of(const struct connection *connection) {
    return connection->header_only ? "HEAD" : "GET";
}

/* nginx refuses an empty Host. */
static inline const char *host_of(const struct setup *setup) {
    return *setup->host_name ? setup->host_name : "server";
}

static inline int compose(const struct connection *connection, bool early, char *text) {
    const struct setup *setup = connection->setup;
    const char *host = host_of(setup);
    bool ipv6 = strchr(host, ':') != NULL;
    /* nginx answers early data at once. If it then closed, it would meet the client's Finished
     * with a reset, and drop what it had not yet sent of the response. */
    return snprintf(text, REQUEST_BYTES, "%s %.64s HTTP/1.1\r\nHost: %s%.255s%s\r\n%s\r\n",
                    method_of(connection), setup->path, ipv6 ? "[" : "", host, ipv6 ? "]" : "",
                    early ? "" : "Connection: close\r\n");
}

/* Sends the ClientHello, and the request behind it as early data. */
bool request_early(const struct connection *connection);
/* After the handshake: the request unless it has been sent, and all that the server answers. */
bool exchange(const struct connection *connection, bool requested);

#endif
