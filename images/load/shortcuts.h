/* The client's work that the generator leaves out, because the server cannot tell.
 *
 * libssl has no switch for any of it. So this program defines three of libcrypto's functions, and
 * the dynamic linker gives libssl those in place of the real ones. */
#ifndef PQTLS_SHORTCUTS_H
#define PQTLS_SHORTCUTS_H

#include <openssl/ssl.h>
#include <stdbool.h>

/* A hello may have several key shares, and a retry makes one more. Each comes from a pool, so that
 * the server's branch predictor does not learn one key. */
enum { SHARES_A_HANDSHAKE = 4, KEYS_A_SHARE = 16, MOST_CERTIFICATES = 32 };

/* What a setup's first handshake has made and verified. All later ones only read it. */
struct memory {
    EVP_PKEY *keys[SHARES_A_HANDSHAKE][KEYS_A_SHARE];
    struct {
        unsigned char *der;
        long size;
        X509 *parsed;
    } certificates[MOST_CERTIFICATES];
};

/* One connection's use of it. */
struct shortcuts {
    struct memory *memory;
    bool learns;   /* It fills the memory. No other connection may be under way. */
    bool verifies; /* It parses the chain, and checks every signature. */
    long key;      /* Which of each pool. */
    long shares;   /* So far. */
};

/* For this thread's calls of libssl from now on. NULL takes none. */
void shortcuts_take(struct shortcuts *shortcuts);
/* Makes a context fit for connections that do not verify. */
void shortcuts_trust_all(SSL_CTX *context);
void shortcuts_forget(struct memory *memory);

#endif
