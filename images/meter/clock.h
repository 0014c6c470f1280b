#ifndef PQTLS_CLOCK_H
#define PQTLS_CLOCK_H

#include <stdlib.h>
#include <time.h>

enum { US_PER_S = 1000000, NS_PER_US = 1000 };

static inline long clock_ns(clockid_t clock) {
    struct timespec time;
    if (clock_gettime(clock, &time) != 0) {
        abort();
    }
    return (time.tv_sec * US_PER_S * NS_PER_US) + time.tv_nsec;
}

static inline long clock_us(clockid_t clock) {
    return clock_ns(clock) / NS_PER_US;
}

static inline long now_us(void) {
    return clock_us(CLOCK_MONOTONIC);
}

static inline struct timespec timespec_of(long us) {
    return (struct timespec){.tv_sec = us / US_PER_S, .tv_nsec = us % US_PER_S * NS_PER_US};
}

#endif
