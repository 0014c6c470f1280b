// Outages in time: the link is up and out by turns, each for an exponentially distributed time.
#ifndef PQTLS_LINK_OUTAGE_H
#define PQTLS_LINK_OUTAGE_H

#include <stdbool.h>
#include <stdint.h>

struct outages {
    double share; // Of the time, below 1; 0: there are none.
    int64_t mean_ns;
};

// Whether the link is out at that time, which may be negative. The answer depends on nothing else,
// so traffic moves no outage, and time 0 is like any other.
bool outage_at(struct outages outages, uint64_t seed, int64_t at_ns);

#endif
