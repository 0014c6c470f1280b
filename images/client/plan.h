/* The plan: one batch of handshakes a line, as testbed/client.py writes it. Its fields are parted
 * by tabs: thirteen in a fixed order, and then any options as NAME=VALUE. */
#ifndef PQTLS_PLAN_H
#define PQTLS_PLAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

enum { MAX_LANES = 64 };
/* The answer to expect: one of exactly `body_bytes`, anything at all, or none, to no request. */
enum { REPLY_LAB, REPLY_ANY, REPLY_NONE };

struct batch {
    char *line; /* Owns the strings below. */
    const char *group;
    const char *sigalg;
    const char *root; /* A PEM file. */
    const char *host_name;
    long port;
    long warmups;
    long count;     /* Attempts after the warm-ups. */
    long min_count; /* Made even when limit_us has passed. */
    long limit_us;
    long lanes;
    long gap_us; /* Attempts start only at multiples of this; 0 for back to back. */
    long timeout_us;
    long lossy; /* If set, a time-out is a result, and no sign of a broken cell. */

    /* The options. */
    const char *suite;    /* The only cipher suite to offer. */
    const char *identity; /* A PEM file with the client's certificate and key. */
    const char *client_sigalg;
    const char *path;
    long cell; /* Batches with one number give up together. By default, the port. */
    long resumed;
    long early_data;
    long compressed;
    long reply;
    long body_bytes;

    bool gave_up; /* Set once the batch has run. */
};

struct plan {
    struct batch *batches;
    size_t length;
};

/* Both say what is wrong on standard error before they return false. */
bool plan_read(FILE *file, struct plan *plan);
bool parse_number(const char *text, long low, long high, long *value);
void plan_free(struct plan *plan);

#endif
