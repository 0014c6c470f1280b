/* What the files of the bundled provider share. Functions that can fail raise an OpenSSL error. */
#ifndef PQTLS_PROVIDER_H
#define PQTLS_PROVIDER_H

#include <openssl/core_dispatch.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/params.h>
#include <openssl/proverr.h>
#include <oqs/oqs.h>
#include <stdbool.h>
#include <string.h>

/*
 * ALGORITHM_ROWS initialises ALGORITHM_COUNT of `struct algorithm`. EACH_KEM(X) and EACH_SIG(X)
 * call X(index, names) for each row. OpenSSL does not tell a constructor which algorithm it is
 * wanted for, so keymgmt.c and decoder.c make one for each index. WRAPPED_ROWS, WRAPPED_COUNT and
 * EACH_WRAPPED(X) do the same for the algorithms of wrapped.c.
 */
#include "algorithm_table.h"

#define PROPERTIES "provider=pqtls"
#define FUNCTION(id, function) {OSSL_FUNC_##id, (void (*)(void))(function)}

/* Raises an error, and is false. */
#define FAIL(reason, ...) (ERR_raise_data(ERR_LIB_PROV, reason, __VA_ARGS__), false)

/* In a hybrid key or signature, the classical part's length stands first, big-endian. */
#define PREFIX_BYTES 4

struct bytes {
    const uint8_t *data;
    size_t size;
};

/* The classical half of a hybrid. */
struct classical {
    const char *key_type;
    const char *curve;   /* for EC only */
    size_t rsa_bits;     /* for RSA only */
    size_t public_bytes; /* of a point */
    size_t shared_bytes; /* of the Diffie-Hellman secret */
};

struct algorithm {
    const char *name;
    const char *liboqs_name;
    const char *key_type;              /* OpenSSL's own name for a wrapped algorithm */
    const char *oid;                   /* for signatures only */
    const struct classical *classical; /* for hybrids only */
    unsigned code_point;
    bool post_quantum_first;
    bool signature_varies;
    /* The rest is from liboqs, and describes the post-quantum half. */
    OQS_KEM *kem;
    OQS_SIG *sig;
    size_t public_bytes;
    size_t secret_bytes;
    unsigned nist_level;
};

enum { MAX_KEY_FUNCTIONS = 32 };

/* OpenSSL's own key manager for an algorithm, and our copy of its functions. */
struct wrapper {
    OSSL_FUNC_keymgmt_new_fn *new_key;
    OSSL_FUNC_keymgmt_gen_init_fn *begin_generation;
    OSSL_DISPATCH functions[MAX_KEY_FUNCTIONS + 1];
};

struct provider {
    OSSL_LIB_CTX *context;  /* wraps the core's BIOs, and holds `openssl` */
    OSSL_PROVIDER *openssl; /* the default provider, if any algorithm is wrapped */
    struct algorithm algorithms[ALGORITHM_COUNT];
    struct wrapper wrappers[WRAPPED_COUNT];
    OSSL_ALGORITHM key_managers[ALGORITHM_COUNT + WRAPPED_COUNT + 1];
};

/* Empty, public or a pair. A key never changes once it is set, so threads may share it. */
struct key {
    const struct algorithm *algorithm;
    uint8_t *encoded; /* the whole public key, as in a key share or a certificate */
    size_t encoded_bytes;
    uint8_t *public; /* liboqs's public key, inside `encoded` */
    uint8_t *secret; /* liboqs's secret key */
    EVP_PKEY *classical;
};

/* provider.c */
const struct algorithm *algorithm_at(void *provider, size_t index);
int security_bits(const struct algorithm *algorithm);

/* wrapped.c */
extern const struct algorithm wrapped_algorithms[WRAPPED_COUNT];
bool wrap_key_managers(struct provider *provider);

/* capabilities.c */
OSSL_FUNC_provider_get_capabilities_fn get_capabilities;

/* hybrid.c */
struct offsets {
    size_t classical;
    size_t post_quantum;
};
struct offsets hybrid_offsets(const struct algorithm *algorithm, size_t classical_bytes,
                              size_t post_quantum_bytes);
void hybrid_write_prefix(uint8_t *out, size_t classical_bytes);
bool hybrid_take_classical(struct bytes *rest, struct bytes *classical);

/* classical.c. The caller frees what is returned, and `*out`. */
extern const struct classical classical_p256, classical_p384, classical_p521, classical_x25519,
    classical_x448, classical_rsa3072;
EVP_PKEY *classical_generate(const struct classical *classical);
EVP_PKEY *classical_decode_public(const struct classical *classical, struct bytes in);
EVP_PKEY *classical_decode_private(const struct classical *classical, struct bytes in);
size_t classical_encode_public(const struct classical *classical, EVP_PKEY *key, uint8_t **out);
bool classical_derive(const struct classical *classical, EVP_PKEY *own, EVP_PKEY *peer,
                      uint8_t *shared);

/* key.c. The three functions that fill a key leave it as it was if they fail. */
struct key *key_new(const struct algorithm *algorithm);
void key_free(struct key *key);
bool key_generate(struct key *key);
bool key_decode_public(struct key *key, struct bytes in);
bool key_decode_private(struct key *key, struct bytes in);
size_t key_encode_private(const struct key *key, uint8_t **out);
bool key_has(const struct key *key, int selection);

/* kem.c */
size_t kem_ciphertext_bytes(const struct algorithm *algorithm);
extern const OSSL_ALGORITHM kems[];

/* signature.c */
size_t signature_max_bytes(const struct key *key);
bool signature_check_pair(const struct key *key);
extern const OSSL_ALGORITHM signatures[];

/* key_params.c */
OSSL_FUNC_keymgmt_import_fn key_import;
OSSL_FUNC_keymgmt_export_fn key_export;
OSSL_FUNC_keymgmt_import_types_fn key_exchanged_params;
OSSL_FUNC_keymgmt_get_params_fn key_get_params;
OSSL_FUNC_keymgmt_gettable_params_fn key_gettable_params;
OSSL_FUNC_keymgmt_set_params_fn key_set_params;
OSSL_FUNC_keymgmt_settable_params_fn key_settable_params;

extern const OSSL_ALGORITHM key_managers[ALGORITHM_COUNT], encoders[], decoders[];

#endif
