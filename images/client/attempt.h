/* One attempt: TCP or QUIC, the TLS handshake, and an HTTP request, all under one time limit. */
#ifndef PQTLS_ATTEMPT_H
#define PQTLS_ATTEMPT_H

#include "plan.h"

#include <netinet/in.h>
#include <openssl/ssl.h>

/* With more, even one attempt could fill the capture's ring. */
enum { LARGE_BODY_BYTES = 1 << 20 };

/* What is left of a QUIC connection that has sent its CONNECTION_CLOSE over a lossy link. If that
 * is lost, the server goes on sending, and must be told again: RFC 9000, section 10.2.1. */
struct farewell {
    size_t size; /* 0: there is none, and the socket is closed. */
    unsigned char datagram[128];
    int socket;
    long wait_us; /* For the server's silence. */
    /* By the capture's clock. What comes before this had left the server before the close came. */
    long crossed_us;
};

/* A figure that the attempt did not get to is -1. */
struct attempt {
    long client_port;
    long start_us;   /* On the monotonic clock. */
    long connect_us; /* From the start until the handshake is done. */
    long total_us;
    long hello_us;         /* In QUIC: from the start until the first datagram. */
    long cpu_us;           /* Of the handshake alone. */
    long connect_wait_us;  /* Waiting for a CPU, until the handshake is done. */
    long response_wait_us; /* The same, until the response is. */
    long sent_bytes;
    long received_bytes;
    long response_bytes; /* With its header, once it is whole. */
    long early_data_refused;
    /* For a server that is not the lab's, whose records after the handshake stay secret. */
    /* Where the response's first record starts in the server's stream. In QUIC, the bytes of the
     * server's datagrams that came before it. */
    long response_from;
    long ticket_bytes;
    long alert;        /* The first that came, other than close_notify. */
    long http_status;  /* Of the final response. */
    long record_bytes; /* Of the latest record that was read. */
    const char *stage; /* Where it failed, or NULL. See analysis/tables/latency/reasons.py. */
    bool timed_out;
    bool port_taken; /* Nothing was sent; try another client port. */
    char error[256];
    struct farewell farewell;
};

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

bool parse_address(const char *text, union address *address);
/* Returns the address's length. */
socklen_t set_port(union address *address, long port);
struct attempt attempt_new(long client_port);
/* With `ticket`, libssl's handshake is a full one, and succeeds only if it leaves a session there.
 * The other stacks keep their tickets themselves. */
void attempt_run(struct attempt *attempt, union address server, const struct setup *setup,
                 const struct turn *turn, SSL_SESSION **ticket);

#endif
