#include "yardstick.h"
#include "clock.h"

#include <stdint.h>

/* Both parts keep several of a core's units busy, as cryptography does. A single chain of
 * dependent operations would not notice another thread on the same core. */
enum { LIMBS = 8, SQUARINGS = 450, MIXINGS = 5000 };

static void square(uint64_t number[LIMBS]) {
    uint64_t product[2 * LIMBS] = {0};
    for (int i = 0; i < LIMBS; i++) {
        unsigned __int128 carry = 0;
        for (int j = 0; j < LIMBS; j++) {
            carry += ((unsigned __int128)number[i] * number[j]) + product[i + j];
            product[i + j] = (uint64_t)carry;
            carry >>= 64;
        }
        product[i + LIMBS] = (uint64_t)carry;
    }
    for (int i = 0; i < LIMBS; i++) {
        number[i] = product[i + (LIMBS / 2)] | 1;
    }
}

static inline void mix(uint64_t *sum, uint64_t *bits, int turn) {
    *sum += *bits;
    *bits = ((*bits << turn) | (*bits >> (64 - turn))) ^ *sum;
}

long yardstick_ns(void) {
    volatile uint64_t opaque = 0x9e3779b97f4a7c15; /* Or the compiler would do the work. */
    long start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    uint64_t n[LIMBS];
    for (int i = 0; i < LIMBS; i++) {
        n[i] = opaque * (i + 1);
    }
    for (int i = 0; i < SQUARINGS; i++) {
        square(n);
    }
    for (int i = 0; i < MIXINGS; i++) {
        mix(&n[0], &n[1], 13);
        mix(&n[2], &n[3], 16);
        mix(&n[4], &n[5], 21);
        mix(&n[6], &n[7], 17);
        mix(&n[0], &n[3], 7);
        mix(&n[2], &n[5], 9);
        mix(&n[4], &n[7], 31);
        mix(&n[6], &n[1], 5);
    }
    for (int i = 0; i < LIMBS; i++) {
        opaque ^= n[i];
    }
    return clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}
