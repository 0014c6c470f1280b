/* What the client offers and trusts in a setup. */
#ifndef PQTLS_CONTEXT_H
#define PQTLS_CONTEXT_H

#include "connection.h"

/* A context that offers only the setup's algorithms, or NULL with the reason in the attempt. */
SSL_CTX *context_new(const struct setup *setup, FILE **key_log, struct attempt *failure);

/* Gives the connection its SSL, which offers `session` if there is one. */
bool context_begin(struct connection *connection, SSL_CTX *context, const SSL_SESSION *session);
/* The connection's session, for others to resume; or NULL with the reason in the attempt. */
SSL_SESSION *context_keep_session(const struct connection *connection);

#endif
