/* One attempt: TCP, the TLS handshake, and an HTTP request, all under one time limit. */
#ifndef PQTLS_ATTEMPT_H
#define PQTLS_ATTEMPT_H

#include "plan.h"

#include <netinet/in.h>
#include <openssl/ssl.h>

/* A figure that the attempt did not get to is -1. */
struct attempt {
    long client_port;
    long start_us;   /* On the monotonic clock. */
    long connect_us; /* From the start until the handshake is done. */
    long total_us;
    long cpu_us; /* Of the handshake alone. */
    long sent_bytes;
    long received_bytes;
    long response_bytes; /* With its header, once it is whole. */
    const char *stage;   /* Where it failed, as analysis/reasons.py has them. NULL if it did not. */
    bool timed_out;
    bool port_taken; /* Nothing was sent; try another client port. */
    char error[256];
};

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* What a batch's attempts share. */
struct target {
    union address server;
    SSL_CTX *context;
    SSL_SESSION *session; /* To resume, or NULL. */
};

struct attempt attempt_new(long client_port);
/* With `ticket`, the attempt succeeds only if it can leave a session to resume there. */
void attempt_run(struct attempt *attempt, const struct batch *batch, const struct target *target,
                 SSL_SESSION **ticket);

#endif
