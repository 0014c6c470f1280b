/* What a server spends on a connection. analysis/store/evidence.py has the line's columns. */
#ifndef PQTLS_USAGE_H
#define PQTLS_USAGE_H

#include "clock.h"
#include "cpu_wait.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>

enum { YARDSTICK_EVERY_NS = 10000000, USAGE_LINE_BYTES = 160 };

struct usage {
    long cpu_ns;
    long wait_ns;
};

struct account {
    struct usage total;
    struct usage answer; /* Up to the latest write, and in the end the response's last. */
    struct usage flight; /* Up to the last write that the client's Finished waited for. */
};

static inline struct usage usage_now(void) {
    int code = errno;
    struct usage now = {clock_ns(CLOCK_THREAD_CPUTIME_ID), cpu_wait_ns()};
    errno = code;
    return now;
}

/* Adds what the calling thread has used since `mark`, and moves the mark. */
static inline void usage_book(struct account *account, struct usage *mark) {
    struct usage now = usage_now();
    account->total.cpu_ns += now.cpu_ns - mark->cpu_ns;
    account->total.wait_ns += now.wait_ns - mark->wait_ns;
    *mark = now;
}

/* Returns the line's length. */
static inline size_t usage_line(char *line, int client_port, const struct account *done, bool waits,
                                long yardstick_ns) {
    return (size_t)snprintf(line, USAGE_LINE_BYTES, "%d,%ld,%ld,%ld,%ld,%ld,%ld\n", client_port,
                            done->total.cpu_ns, done->flight.cpu_ns, done->answer.cpu_ns,
                            waits ? done->flight.wait_ns : -1, waits ? done->answer.wait_ns : -1,
                            yardstick_ns ? yardstick_ns : -1);
}

#endif
