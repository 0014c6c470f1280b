/* A TLS group or signature scheme, as a provider declares it. */
#ifndef PQTLS_OFFER_H
#define PQTLS_OFFER_H

#include <stdbool.h>
#include <stdio.h>

/* A text that the provider does not give is empty. */
struct offer {
    const char *kind; /* kem or sig */
    const char *name;
    const char *key_type;
    const char *group;  /* within the key type */
    const char *oid;    /* of a signature's key */
    const char *digest; /* of a signature that needs one named */
    unsigned code_point;
    unsigned is_kem; /* Other groups are Diffie-Hellman. */
};

/* trial.c. Prints `step WORDS` before each operation, and `wrong WORDS` for a wrong result. It
 * repeats the round trip for a while, and ends with `failed`, or with
 * `sizes PUBLIC_KEY_BYTES OUTPUT_BYTES SLOWEST_STEP_MS`. */
void try_out(const struct offer *offer, FILE *report, long for_ms);

#endif
