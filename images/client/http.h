/* The request, its response, and the end of the connection. */
#ifndef PQTLS_HTTP_H
#define PQTLS_HTTP_H

#include "connection.h"

/* Sends the ClientHello, and the request behind it as early data. */
bool request_early(const struct connection *connection);
/* After the handshake: the request unless it has been sent, and all that the server answers. */
bool exchange(const struct connection *connection, bool requested);

#endif
