#ifndef PQTLS_LINK_RANDOM_H
#define PQTLS_LINK_RANDOM_H

#include <stdint.h>

// SplitMix64 (Steele, Lea and Flood, 2014). It needs no warming up, which matters where a state
// sees only a few packets.
static inline uint64_t draw(uint64_t *random) {
    uint64_t bits = *random += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

// Uniform in [0, 1).
static inline double draw_share(uint64_t *random) {
    return (double)(draw(random) >> 11) * 0x1p-53;
}

// A seed for each `number`, unrelated to those of its neighbours.
static inline uint64_t derive(uint64_t seed, uint64_t number) {
    seed ^= draw(&number);
    return draw(&seed);
}

#endif
