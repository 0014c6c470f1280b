/* The attempts in flight. Each has a lane: a thread, which is kept for the next. */
#ifndef PQTLS_LANES_H
#define PQTLS_LANES_H

#include "blocks.h"
#include "threads.h"

/* Stragglers and closing connections come on top of a cell's lanes. With fewer link states free,
 * most ports would be passed over. */
enum { MAX_IN_FLIGHT = LINK_STATES / 8 * 7 };
enum {
    FAILURES_IN_A_ROW = 3
}; /* After these, the cell is broken and more attempts tell nothing. */

struct lane {
    struct client *client;
    struct open_block *open; /* NULL while the lane is free. */
    struct place place;
    struct turn turn; /* A straggler outlives the order that it came from. */
    struct flow *flow;
    long seed;
    long start_us;
    bool has_thread;
    pthread_t thread;
    pthread_cond_t work;
};

struct client {
    struct setup setups[MAX_SETUPS];
    long setup_count;
    FILE *key_log;        /* Writes to that of the block whose attempt the thread is making. */
    pthread_mutex_t lock; /* Guards the fields below. */
    pthread_cond_t ended; /* Signalled when a lane becomes free. */
    struct blocks blocks;
    struct lane lanes[MAX_IN_FLIGHT];
    bool has_closer; /* The thread that attends to QUIC's farewells. */
    pthread_t closer;
    pthread_cond_t farewell;
    bool closing;
};

FILE *lanes_open_key_log(void);

/* All of these are called with the lock held, and may let go of it meanwhile. Those that start an
 * attempt do so in the current block, and need a free link state. */

/* Makes an attempt in the calling thread, and records nothing. */
struct attempt lanes_attempt(struct client *client, const struct turn *turn, long seed,
                             SSL_SESSION **ticket);
void lanes_finish(struct open_block *open, const struct place *place,
                  const struct attempt *attempt);
/* Hands an attempt to a free lane, which must exist, and which records it. */
bool lanes_start(struct client *client, const struct place *place, long seed);
/* Until an attempt ends, but no longer than to `until_us`; it may return sooner. */
void lanes_wait(struct client *client, long until_us);
void lanes_close(struct client *client);

#endif
