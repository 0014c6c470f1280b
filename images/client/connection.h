/* One attempt's connection: waiting for it, and saying why it failed. */
#ifndef PQTLS_CONNECTION_H
#define PQTLS_CONNECTION_H

#include "attempt.h"

struct connection {
    struct attempt *attempt;
    const struct batch *batch;
    int socket;
    SSL *ssl;
    long deadline_us;
};

/* Each notes the failure in the attempt, and returns false. */
bool fail(struct attempt *attempt, const char *stage, const char *error);
bool fail_system(struct attempt *attempt, const char *stage, int code);
bool fail_openssl(struct attempt *attempt, const char *stage);

/* Returns 0 when the socket is ready, or else an errno value. */
int await(const struct connection *connection, short events);
/* After an SSL call that did not succeed: waits, and says whether to call it again. */
bool may_retry(const struct connection *connection, int result, const char *stage);

#endif
