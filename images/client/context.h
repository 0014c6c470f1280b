/* What the client offers and trusts in a batch. */
#ifndef PQTLS_CONTEXT_H
#define PQTLS_CONTEXT_H

#include "attempt.h"

/* A context that offers only the batch's algorithms, or NULL with the reason in the attempt. */
SSL_CTX *context_new(const struct batch *batch, FILE *key_log, struct attempt *failure);

bool is_address(const char *host_name);

#endif
