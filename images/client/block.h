/* A block's evidence, in a folder of its own. docs/guides/results.md describes the files. */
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

enum { FOLDER_BYTES = 16 };

struct block {
    char folder[FOLDER_BYTES];
    struct capture *capture; /* The blocks that are open share it. */
    struct packets packets;
    long drops_before;
    FILE *key_log;
    FILE *record; /* client.csv. NULL once the block is closed. */
    FILE *blame;  /* The setup of the latest turn, which tells whose crash it was. */
    long start_us;
    long (*own_cpu_us)(void);
    long cpu_us; /* Counts up from below zero, until the block ends. */
    long turns;
    long attempts;
};

/* The packets to capture: those between these ports of the client and the server's sites. */
struct watched {
    const char *server;
    long first_port, ports;
    long mtu_bytes;
    long lowest_site, highest_site; /* `watch` takes these ports from the setups. */
};

bool watch(struct capture *capture, const char *interface, struct watched *watched,
           const struct setup *setups, long count);

bool block_open(struct block *block, int number, struct capture *capture, long (*own_cpu_us)(void));
void block_note_turn(const struct block *block, const struct turn *turn);
/* When images/algorithm/support.c stops a call, other cells may have had turns since it began. With
 * these two, the setup that is noted is that of the thread which was stopped. */
void block_note_attempt(const struct block *block, const struct turn *turn);
bool block_blame_endless_calls(void);
void block_record(struct block *block, const struct place *place, const struct attempt *attempt,
                  bool gave_up);
/* After its last turn: notes the CPU time that it has taken. Its stragglers may still record. */
bool block_end(struct block *block);
/* Returns whether the evidence is whole. */
bool block_close(struct block *block);
/* Prints the files of a closed block. */
bool block_report(struct block *block);

#endif
