/*
 * malformed kem|sig plain|hybrid NAME..: gives the provider damaged input through OpenSSL's API.
 * Prints each name with the number of inputs tried, and exits with 1 at the first wrong answer.
 */
#include "harness.h"

#include <openssl/evp.h>
#include <openssl/x509.h>
#include <oqs/oqs.h>

#define MAX_SHARED_BYTES 256

static const uint8_t message[] = "a message";
static EVP_PKEY *pair;
static uint8_t sent_secret[MAX_SHARED_BYTES];

static struct bytes allocate(size_t size) {
    struct bytes bytes = {OPENSSL_malloc(size), size};
    REQUIRE(bytes.data != NULL);
    return bytes;
}

static bool consume(EVP_PKEY *key) {
    EVP_PKEY_free(key);
    return key != NULL;
}

/* Also requires that a buffer one byte too small is refused. */
static struct bytes encapsulate(EVP_PKEY *key, uint8_t *secret) {
    size_t size = 0;
    size_t secret_bytes = 0;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);
    REQUIRE(EVP_PKEY_encapsulate_init(context, NULL) > 0);
    REQUIRE(EVP_PKEY_encapsulate(context, NULL, &size, NULL, &secret_bytes) > 0);
    REQUIRE(secret_bytes <= MAX_SHARED_BYTES);
    struct bytes out = allocate(size);
    REQUIRE(EVP_PKEY_encapsulate(context, out.data, &(size_t){size - 1}, secret, &secret_bytes) <=
            0);
    REQUIRE(EVP_PKEY_encapsulate(context, out.data, &size, secret, &(size_t){secret_bytes - 1}) <=
            0);
    if (EVP_PKEY_encapsulate(context, out.data, &size, secret, &secret_bytes) <= 0)
        out.size = 0;
    EVP_PKEY_CTX_free(context);
    return out;
}

/* The steps that a TLS server takes. */
static bool accepts_share(const char *name, struct bytes share) {
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, name, NULL);
    REQUIRE(EVP_PKEY_paramgen_init(context) > 0 && EVP_PKEY_paramgen(context, &key) > 0);
    bool accepted = EVP_PKEY_set1_encoded_public_key(key, share.data, share.size) > 0;
    if (accepted)
        OPENSSL_free(encapsulate(key, (uint8_t[MAX_SHARED_BYTES]){0}).data);
    EVP_PKEY_CTX_free(context);
    EVP_PKEY_free(key);
    return accepted;
}

static size_t decapsulate(struct bytes ciphertext, uint8_t *secret) {
    size_t size = MAX_SHARED_BYTES;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, pair, NULL);
    REQUIRE(EVP_PKEY_decapsulate_init(context, NULL) > 0);
    int status = EVP_PKEY_decapsulate(context, secret, &size, ciphertext.data, ciphertext.size);
    EVP_PKEY_CTX_free(context);
    return status > 0 ? size : 0;
}

static bool accepts_ciphertext([[maybe_unused]] const char *name, struct bytes ciphertext) {
    return decapsulate(ciphertext, (uint8_t[MAX_SHARED_BYTES]){0}) != 0;
}

/* Most KEMs answer a forged ciphertext with another secret instead of an error. */
static bool gives_sent_secret([[maybe_unused]] const char *name, struct bytes ciphertext) {
    uint8_t secret[MAX_SHARED_BYTES];
    size_t size = decapsulate(ciphertext, secret);
    return size != 0 && memcmp(secret, sent_secret, size) == 0;
}

static int try_kem(const char *name, bool hybrid) {
    struct bytes share;
    share.size = EVP_PKEY_get1_encoded_public_key(pair, &share.data);
    struct bytes ciphertext = encapsulate(pair, sent_secret);
    REQUIRE(share.size != 0 && ciphertext.size != 0);
    int tried = offer_wrong_sizes(name, share, accepts_share);
    tried += offer_flipped_bits(name, share, accepts_share, false);
    tried += offer_wrong_sizes(name, ciphertext, accepts_ciphertext);
    tried += offer_flipped_bits(name, ciphertext, gives_sent_secret, true);
    if (hybrid) { /* Zero is no point of a NIST curve, and has small order on the others. */
        memset(ciphertext.data, 0, ciphertext.size);
        REQUIRE(!accepts_ciphertext(name, ciphertext));
    }
    OPENSSL_free(share.data);
    OPENSSL_free(ciphertext.data);
    return tried;
}

static bool accepts_signature([[maybe_unused]] const char *name, struct bytes signature) {
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    REQUIRE(EVP_DigestVerifyInit_ex(context, NULL, NULL, NULL, NULL, pair, NULL) > 0);
    int status = EVP_DigestVerify(context, signature.data, signature.size, message, sizeof message);
    EVP_MD_CTX_free(context);
    return status == 1;
}

static bool accepts_public_der([[maybe_unused]] const char *name, struct bytes der) {
    return consume(d2i_PUBKEY(NULL, (const uint8_t **)&der.data, (long)der.size));
}

static bool accepts_private_der([[maybe_unused]] const char *name, struct bytes der) {
    return consume(d2i_AutoPrivateKey(NULL, (const uint8_t **)&der.data, (long)der.size));
}

/* Wraps the key in flawless DER, so that only the provider can find the fault. */
static bool accepts_public(const char *name, struct bytes key) {
    X509_PUBKEY *info = X509_PUBKEY_new();
    uint8_t *copy = memcpy(allocate(key.size + 1).data, key.data, key.size);
    REQUIRE(X509_PUBKEY_set0_param(info, OBJ_txt2obj(name, 0), V_ASN1_UNDEF, NULL, copy,
                                   (int)key.size));
    uint8_t *der = NULL;
    int size = i2d_X509_PUBKEY(info, &der);
    REQUIRE(size > 0);
    bool accepted = accepts_public_der(name, (struct bytes){der, (size_t)size});
    REQUIRE(accepted ==
            consume(EVP_PKEY_new_raw_public_key_ex(NULL, name, NULL, key.data, key.size)));
    OPENSSL_free(der);
    X509_PUBKEY_free(info);
    return accepted;
}

static bool accepts_private(const char *name, struct bytes key) {
    ASN1_OCTET_STRING content = {
        .type = V_ASN1_OCTET_STRING, .data = key.data, .length = (int)key.size};
    PKCS8_PRIV_KEY_INFO *info = PKCS8_PRIV_KEY_INFO_new();
    uint8_t *der = NULL;
    int size = i2d_ASN1_OCTET_STRING(&content, &der);
    REQUIRE(size > 0 &&
            PKCS8_pkey_set0(info, OBJ_txt2obj(name, 0), 0, V_ASN1_UNDEF, NULL, der, size));
    bool accepted = consume(EVP_PKCS82PKEY(info));
    REQUIRE(accepted ==
            consume(EVP_PKEY_new_raw_private_key_ex(NULL, name, NULL, key.data, key.size)));
    PKCS8_PRIV_KEY_INFO_free(info);
    return accepted;
}

static struct bytes sign(void) {
    struct bytes out = allocate((size_t)EVP_PKEY_get_size(pair));
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    REQUIRE(EVP_DigestSignInit_ex(context, NULL, NULL, NULL, NULL, pair, NULL) > 0);
    REQUIRE(EVP_DigestSign(context, out.data, &(size_t){out.size - 1}, message, sizeof message) <=
            0);
    REQUIRE(EVP_DigestSignInit_ex(context, NULL, NULL, NULL, NULL, pair, NULL) > 0);
    REQUIRE(EVP_DigestSign(context, out.data, &out.size, message, sizeof message) > 0);
    EVP_MD_CTX_free(context);
    return out;
}

static struct bytes raw_key(int (*get)(const EVP_PKEY *, uint8_t *, size_t *)) {
    size_t size = 0;
    REQUIRE(get(pair, NULL, &size) == 1);
    struct bytes out = allocate(size);
    REQUIRE(get(pair, out.data, &out.size) == 1);
    return out;
}

static int try_lengths(const char *name, bool hybrid, struct bytes good, accepts_fn *accepts) {
    int tried = offer_wrong_sizes(name, good, accepts);
    return tried + (hybrid ? offer_wrong_prefixes(name, good, accepts) : 0);
}

static int try_der(const char *name, int (*encode)(const EVP_PKEY *, uint8_t **),
                   accepts_fn *accepts) {
    uint8_t *der = NULL;
    int size = encode(pair, &der);
    REQUIRE(size > 0 && !accepts(name, (struct bytes){der, (size_t)size - 1}));
    int tried = offer_flipped_bits(name, (struct bytes){der, (size_t)size}, accepts, false);
    OPENSSL_free(der);
    return tried + 1;
}

static int try_signature(const char *name, bool hybrid) {
    struct bytes signature = sign();
    struct bytes public = raw_key(EVP_PKEY_get_raw_public_key);
    struct bytes private = raw_key(EVP_PKEY_get_raw_private_key);
    int tried = try_lengths(name, hybrid, signature, accepts_signature);
    tried += offer_flipped_bits(name, signature, accepts_signature, true);
    tried += try_lengths(name, hybrid, public, accepts_public);
    tried += try_lengths(name, hybrid, private, accepts_private);
    tried += try_der(name, i2d_PUBKEY, accepts_public_der);
    tried += try_der(name, i2d_PrivateKey, accepts_private_der);
    OPENSSL_free(signature.data);
    OPENSSL_free(public.data);
    OPENSSL_free(private.data);
    return tried;
}

int main(int argc, char **argv) {
    REQUIRE(argc > 3);
    bool hybrid = strcmp(argv[2], "hybrid") == 0;
    /* The provider shares this liboqs, so post-quantum keys follow the seed too. */
    OQS_randombytes_custom_algorithm(random_bytes);
    for (int i = 3; i < argc; i++) {
        const char *name = argv[i];
        REQUIRE(printf("%s ", name) > 0 && fflush(stdout) == 0);
        seed_random(name);
        pair = EVP_PKEY_Q_keygen(NULL, "provider=pqtls", name);
        REQUIRE(pair != NULL);
        printf("%d\n",
               strcmp(argv[1], "kem") == 0 ? try_kem(name, hybrid) : try_signature(name, hybrid));
        EVP_PKEY_free(pair);
    }
    pair = NULL; /* or the leak check would take the last key for one still in use */
    return 0;
}
