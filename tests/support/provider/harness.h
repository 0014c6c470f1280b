/* What the provider's test programs share. */
#ifndef PQTLS_HARNESS_H
#define PQTLS_HARNESS_H

#include <openssl/err.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) require(condition, #condition, __FILE__, __LINE__)

static inline void require(bool holds, const char *condition, const char *file, int line) {
    if (holds)
        return;
    (void)fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
    ERR_print_errors_fp(stderr);
    _Exit(1);
}

struct bytes {
    uint8_t *data;
    size_t size;
};

/* Says whether the provider took `input` for what it stands in for. */
typedef bool accepts_fn(const char *name, struct bytes input);

/* damage.c. An `offer` needs `good` to be accepted, and returns how many others it tried. */
void seed_random(const char *name);
void random_bytes(uint8_t *out, size_t size);
int offer_wrong_sizes(const char *name, struct bytes good, accepts_fn *accepts);
int offer_wrong_prefixes(const char *name, struct bytes good, accepts_fn *accepts);
int offer_flipped_bits(const char *name, struct bytes good, accepts_fn *accepts, bool must_refuse);

#endif
