/* The blocks that are open, and their connections.
 *
 * A block that has had its last turn stays open until its last connection is over, while the next
 * ones are measured. Each has the packets of its own ports, so every block is whole by itself. */
#ifndef PQTLS_BLOCKS_H
#define PQTLS_BLOCKS_H

#include "block.h"
#include "flows.h"

enum {
    MAX_OPEN_BLOCKS = 8, /* Enough to outlast a lossy link's usual time limit. */
    BLOCK_PORTS =
        PORTS / 4, /* No turn starts once a block has used so many, or passed them over. */
};

/* How a cell has fared in a block. */
struct tally {
    bool seen;
    long started;  /* Attempts, less warm-ups. */
    long failures; /* In a row. */
    bool gave_up;
    long spent_us; /* With any of its attempts in flight. */
    long last_end_us;
};

struct open_block {
    struct block block;
    bool ended; /* It takes no more turns. */
    long first_port, ports;
    long started;
    struct tally tallies[MAX_CELLS];
};

struct blocks {
    union address server;
    struct watched watched;
    struct capture capture;
    struct open_block ring[MAX_OPEN_BLOCKS];
    long oldest, count;
    long next_port;
    struct flow flows[LINK_STATES];
    /* The states that the last answer called busy. They still have an earlier turn's link. */
    bool barred[LINK_STATES];
};

/* That which takes turns now, or NULL. */
struct open_block *blocks_current(struct blocks *blocks);
/* The same, or else a new one. NULL if that fails. */
struct open_block *blocks_begin(struct blocks *blocks, long (*own_cpu_us)(void));
/* Whether another one can begin before any more are reported. */
bool blocks_have_room(const struct blocks *blocks);
/* Closes those that have ended and whose connections are over. Returns how many of the oldest are
 * closed, or -1 if the evidence is not whole. */
long blocks_close(struct blocks *blocks);
/* Prints the oldest, which must be closed, and forgets it. */
bool blocks_report(struct blocks *blocks);

/* A flow on the next port whose link state is free. There must be such a state. */
struct flow *blocks_take_port(struct blocks *blocks, struct open_block *open);
struct packets *blocks_sort(struct blocks *blocks, const unsigned char *frame, size_t size,
                            long at_us);
/* Frees the flows that are over, and counts the others; with `or_barred`, all unusable states. */
long blocks_busy_states(struct blocks *blocks, bool or_barred);

#endif
