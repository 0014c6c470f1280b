/* The attempts in flight. Each has a lane: a thread, which is kept for the next. */
#ifndef PQTLS_LANES_H
#define PQTLS_LANES_H

#include "block.h"
#include "threads.h"

/* The link keeps a state for each `client port % LINK_STATES`; see analysis/model/link.py. */
enum { LINK_STATES = 512, FIRST_PORT = 10240, PORTS = 40 * LINK_STATES };
/* Stragglers come on top of a cell's lanes. A few link states stay free. */
enum { MAX_IN_FLIGHT = LINK_STATES - 8 };
enum {
    FAILURES_IN_A_ROW = 3
}; /* After these, the cell is broken and more attempts tell nothing. */

/* How a cell has fared in this block. */
struct tally {
    bool seen;
    long failures; /* In a row. */
    bool gave_up;
    long spent_us; /* With any of its attempts in flight. */
    long last_end_us;
};

struct lane {
    struct client *client;
    struct place place; /* Its `turn` is NULL while the lane is free. */
    long seed;
    long start_us;
    bool has_thread;
    pthread_t thread;
    pthread_cond_t work;
};

struct client {
    union address server;
    struct setup setups[MAX_SETUPS];
    long setup_count;
    pthread_mutex_t lock; /* Guards the fields below. */
    pthread_cond_t ended; /* Signalled when a lane becomes free. */
    struct block block;
    struct tally tallies[MAX_CELLS];
    struct lane lanes[MAX_IN_FLIGHT];
    bool state_in_use[LINK_STATES];
    long next_port;
    long reported_us;
    bool closing;
};

/* All of these are called with the lock held, and may let go of it meanwhile. */

/* Makes an attempt in the calling thread, and records nothing. */
struct attempt lanes_attempt(struct client *client, const struct turn *turn, long seed,
                             SSL_SESSION **ticket);
void lanes_finish(struct client *client, const struct place *place, const struct attempt *attempt);
/* Hands an attempt to a free lane, which must exist, and which records it. */
bool lanes_start(struct client *client, const struct place *place, long seed);
/* Until an attempt ends, but no longer than to `until_us`; it may return sooner. */
void lanes_wait(struct client *client, long until_us);
void lanes_close(struct client *client);

#endif
