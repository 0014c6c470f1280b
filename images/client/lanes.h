/* Runs a batch: its attempts, overlapped in lanes, each lane a thread. */
#ifndef PQTLS_LANES_H
#define PQTLS_LANES_H

#include "attempt.h"
#include "capture.h"

/* The link keeps a state for each `client port % LINK_STATES`; see testbed/link.py. */
enum { LINK_STATES = 128, FIRST_PORT = 10240, PORTS = 160 * LINK_STATES };

/* What outlives a batch. */
struct client {
    union address server;
    struct capture capture;
    FILE *key_log;
    FILE *record;
    long next_port;
    long measured; /* Attempts, less warm-ups. */
    long reported_us;
};

bool batch_run(struct client *client, struct batch *batch, size_t number);

#endif
