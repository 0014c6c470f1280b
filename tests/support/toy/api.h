/* A toy KEM, or with -DSIGNATURE a toy signature, in the style of a NIST submission. Neither is
 * secure. Other flags give them faults. */
#ifndef TOY_API_H
#define TOY_API_H

#ifndef KEY_BYTES_OF_TOY
#define KEY_BYTES_OF_TOY 301
#endif
#ifndef OUTPUT_BYTES_OF_TOY
#define OUTPUT_BYTES_OF_TOY 203
#endif

#define CRYPTO_PUBLICKEYBYTES KEY_BYTES_OF_TOY
#define CRYPTO_SECRETKEYBYTES 32
#ifdef SIGNATURE
#define CRYPTO_BYTES OUTPUT_BYTES_OF_TOY
#define TOY_KIND "Sig"
#else
#define CRYPTO_CIPHERTEXTBYTES OUTPUT_BYTES_OF_TOY
#define CRYPTO_BYTES 32
#define TOY_KIND "KEM"
#endif
#define CRYPTO_ALGNAME "Toy-" TOY_KIND

int crypto_kem_keypair(unsigned char *pk, unsigned char *sk);
int crypto_kem_enc(unsigned char *ct, unsigned char *ss, const unsigned char *pk);
int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk);

int crypto_sign_keypair(unsigned char *pk, unsigned char *sk);
int crypto_sign(unsigned char *sm, unsigned long long *smlen, const unsigned char *m,
                unsigned long long mlen, const unsigned char *sk);
int crypto_sign_open(unsigned char *m, unsigned long long *mlen, const unsigned char *sm,
                     unsigned long long smlen, const unsigned char *pk);

#endif
