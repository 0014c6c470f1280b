/* What the client offers and trusts in a setup. */
#ifndef PQTLS_CONTEXT_H
#define PQTLS_CONTEXT_H

#include "attempt.h"

/* A context that offers only the setup's algorithms, or NULL with the reason in the attempt. */
SSL_CTX *context_new(const struct setup *setup, FILE **key_log, struct attempt *failure);

bool is_address(const char *host_name);

#endif
