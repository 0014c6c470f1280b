/* A turn of load: connections that arrive on a schedule, whatever the server does. */
#ifndef PQTLS_LOAD_TURN_H
#define PQTLS_LOAD_TURN_H

#include "conversation.h"

#include <pthread.h>

enum { MAX_ARRIVALS = 1 << 22, FEWEST_IN_SERIES = 3 };

struct load_turn {
    struct target *target;
    enum role role; /* Of all arrivals. Of QUICK ones, the last is a SAMPLE. */
    long count;
    long span_us;
    long patience_us; /* After the last arrival; then those that wait are given up. */
    long seed;
    /* Each arrives when the one before it has ended, until `count` or `span_us` is reached. */
    bool in_series;

    /* The results. The caller frees `arrivals`. */
    struct arrival *arrivals;
    long made;
    long start_us; /* Since 1970. */
    long cpu_us;
    long stolen_us; /* From the generator's cores, by a hypervisor. */
    long threads;
    pthread_mutex_t lock;         /* Guards the two attempts. */
    struct attempt sample, fault; /* Each has a `start_us` if there was one. */
};

/* Uses a thread on each CPU that this process may run on. It ends the process if standard input
 * closes, so that no load outlives the command that ordered it. */
void load_turn_take(struct load_turn *turn);

#endif
