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
    const char *stage; /* Where it failed: setup, tcp, handshake, verify or http. NULL if not. */
    bool timed_out;
    bool port_taken; /* Nothing was sent; try another client port. */
    char error[256];
};

/* A context that offers only the batch's algorithms, or NULL with the reason in the attempt. */
SSL_CTX *context_new(const struct batch *batch, FILE *key_log, struct attempt *failure);

struct attempt attempt_new(long client_port);
void attempt_run(struct attempt *attempt, SSL_CTX *context, const struct batch *batch,
                 struct in_addr server);

#endif
