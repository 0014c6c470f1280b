/* An attempt over QUIC and HTTP/3. ../quic/ makes the connection. */
#ifndef PQTLS_OVER_QUIC_H
#define PQTLS_OVER_QUIC_H

#include "connection.h"

/* From the key share to the close. With `for_ticket`, it waits for one after the response. */
bool converse_over_quic(struct connection *connection, union address server, bool for_ticket);

#endif
