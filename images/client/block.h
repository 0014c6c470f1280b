/* A block's evidence, in the current folder. docs/guides/results.md describes the files. */
#ifndef PQTLS_BLOCK_H
#define PQTLS_BLOCK_H

#include "attempt.h"
#include "capture.h"

/* What an attempt is a part of. */
struct place {
    const struct turn *turn;
    long turn_number; /* Within the block, as is `index`. */
    long index;
    bool warmup;
    long yardstick_ns;
};

struct block {
    struct capture capture;
    FILE *key_log;
    FILE *record; /* client.csv. NULL between blocks. */
    FILE *cell;   /* The cell of the latest turn, which tells whose crash it was. */
    long start_us;
    long (*own_cpu_us)(void);
    long cpu_before_us;
    long turns;
    long attempts;
    long ports;    /* Used, or passed over. */
    long measured; /* Attempts, less warm-ups. */
};

/* The packets to capture: those between these ports of the client and the server's sites. */
struct watched {
    const char *server;
    long first_port, ports;
    long mtu_bytes;
};

bool block_open(struct block *block, long (*own_cpu_us)(void));
bool block_capture(struct block *block, const char *interface, const struct watched *watched,
                   const struct setup *setups, long count);
void block_note_turn(const struct block *block, const struct turn *turn);
/* When images/algorithm/support.c stops a call, other cells may have had turns since it began. With
 * these two, the cell that is noted is that of the thread which was stopped. */
void block_note_attempt(const struct block *block, const struct turn *turn);
bool block_blame_endless_calls(void);
void block_record(struct block *block, const struct place *place, const struct attempt *attempt,
                  bool gave_up);
/* Safe on a block that did not open. Returns whether the evidence is whole. */
bool block_close(struct block *block);
/* Prints the files of the block that was closed last. */
bool block_report(void);

#endif
