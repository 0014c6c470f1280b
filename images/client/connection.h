/* One attempt's connection: waiting for it, and saying why it failed. */
#ifndef PQTLS_CONNECTION_H
#define PQTLS_CONNECTION_H

#include "../meter/clock.h"
#include "../meter/cpu_wait.h"
#include "attempt.h"

struct connection {
    struct attempt *attempt;
    const struct setup *setup;
    const struct turn *turn;
    int socket;
    SSL *ssl;
    struct session *session; /* In its place, with a module. */
    long deadline_us;
    bool header_only; /* Asks for the response without its body. */
    long waited_ns;   /* The thread's `cpu_wait_ns` at the start. */
};

/* Each notes the failure in the attempt, and returns false. */
bool fail(struct attempt *attempt, const char *stage, const char *error);
bool fail_system(struct attempt *attempt, const char *stage, int code);
bool fail_openssl(struct attempt *attempt, const char *stage);

/* The attempt's times, and its time limit, count from here. */
static inline void start_clock(struct connection *connection) {
    connection->waited_ns = cpu_wait_ns();
    connection->attempt->start_us = now_us();
    connection->deadline_us = connection->attempt->start_us + connection->turn->timeout_us;
}

/* The attempt's wait for a CPU so far, or -1 if the kernel does not count it. */
static inline long waited_us(const struct connection *connection) {
    return connection->waited_ns < 0 ? -1 : (cpu_wait_ns() - connection->waited_ns) / NS_PER_US;
}

/* Returns 0 when the socket is ready, or else an errno value. */
int await(const struct connection *connection, short events);
/* After an SSL call that did not succeed: waits, and says whether to call it again. */
bool may_retry(const struct connection *connection, int result, const char *stage);

#endif
