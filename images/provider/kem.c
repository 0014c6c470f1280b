/* Encapsulation, plain and hybrid: provider-kem(7). */
#include "provider.h"

struct operation {
    const struct key *key; /* OpenSSL keeps it alive for as long as the operation */
};

/* Where the halves of a ciphertext and of a shared secret lie. */
struct layout {
    size_t ciphertext_bytes;
    size_t shared_bytes;
    struct offsets ciphertext;
    struct offsets shared;
};

static struct layout layout_of(const struct algorithm *algorithm) {
    const OQS_KEM *kem = algorithm->kem;
    size_t point = algorithm->classical != NULL ? algorithm->classical->public_bytes : 0;
    size_t shared = algorithm->classical != NULL ? algorithm->classical->shared_bytes : 0;
    return (struct layout){.ciphertext_bytes = point + kem->length_ciphertext,
                           .shared_bytes = shared + kem->length_shared_secret,
                           .ciphertext = hybrid_offsets(algorithm, point, kem->length_ciphertext),
                           .shared = hybrid_offsets(algorithm, shared, kem->length_shared_secret)};
}

size_t kem_ciphertext_bytes(const struct algorithm *algorithm) {
    return layout_of(algorithm).ciphertext_bytes;
}

static void *operation_new([[maybe_unused]] void *provider) {
    return OPENSSL_zalloc(sizeof(struct operation));
}

static void operation_free(void *operation) {
    OPENSSL_free(operation);
}

static int begin(struct operation *operation, const struct key *key, int selection) {
    if (!key_has(key, selection) || key->algorithm->kem == NULL)
        return FAIL(PROV_R_MISSING_KEY, "this key cannot be used for that");
    operation->key = key;
    return 1;
}

static int encapsulate_init(void *operation, void *key,
                            [[maybe_unused]] const OSSL_PARAM params[]) {
    return begin(operation, key, OSSL_KEYMGMT_SELECT_PUBLIC_KEY);
}

static int decapsulate_init(void *operation, void *key,
                            [[maybe_unused]] const OSSL_PARAM params[]) {
    return begin(operation, key, OSSL_KEYMGMT_SELECT_PRIVATE_KEY);
}

/* Sets `*size` to what is needed. Where there is a buffer, `*size` was its capacity. */
static bool reserve(const uint8_t *buffer, size_t *size, size_t needed) {
    if (size == NULL)
        return true;
    if (buffer != NULL && *size < needed)
        return FAIL(PROV_R_OUTPUT_BUFFER_TOO_SMALL, "%zu bytes, not %zu", *size, needed);
    *size = needed;
    return true;
}

/* Diffie-Hellman as a KEM: the ciphertext is a new public key. */
static bool encapsulate_classical(const struct key *key, uint8_t *ciphertext, uint8_t *shared) {
    const struct classical *classical = key->algorithm->classical;
    uint8_t *point = NULL;
    EVP_PKEY *own = classical_generate(classical);
    bool ok = own != NULL && classical_encode_public(classical, own, &point) != 0 &&
              classical_derive(classical, own, key->classical, shared);
    if (ok)
        memcpy(ciphertext, point, classical->public_bytes);
    OPENSSL_free(point);
    EVP_PKEY_free(own);
    return ok;
}

static bool decapsulate_classical(const struct key *key, const uint8_t *ciphertext,
                                  uint8_t *shared) {
    const struct classical *classical = key->algorithm->classical;
    EVP_PKEY *peer =
        classical_decode_public(classical, (struct bytes){ciphertext, classical->public_bytes});
    bool ok = peer != NULL && classical_derive(classical, key->classical, peer, shared);
    EVP_PKEY_free(peer);
    return ok;
}

static int encapsulate(const struct operation *operation, uint8_t *ciphertext,
                       size_t *ciphertext_bytes, uint8_t *shared, size_t *shared_bytes) {
    const struct key *key = operation->key;
    struct layout at = layout_of(key->algorithm);
    if (!reserve(ciphertext, ciphertext_bytes, at.ciphertext_bytes) ||
        !reserve(shared, shared_bytes, at.shared_bytes))
        return 0;
    if (ciphertext == NULL)
        return 1;
    if (shared == NULL)
        return FAIL(PROV_R_OUTPUT_BUFFER_TOO_SMALL, "no buffer for the shared secret");
    if ((key->classical == NULL || encapsulate_classical(key, ciphertext + at.ciphertext.classical,
                                                         shared + at.shared.classical)) &&
        key->algorithm->kem->encaps(ciphertext + at.ciphertext.post_quantum,
                                    shared + at.shared.post_quantum, key->public) == OQS_SUCCESS)
        return 1;
    OPENSSL_cleanse(shared, at.shared_bytes);
    return FAIL(PROV_R_INVALID_KEY, "cannot encapsulate to this %s key", key->algorithm->name);
}

static int decapsulate(const struct operation *operation, uint8_t *shared, size_t *shared_bytes,
                       const uint8_t *ciphertext, size_t ciphertext_bytes) {
    const struct key *key = operation->key;
    struct layout at = layout_of(key->algorithm);
    if (!reserve(shared, shared_bytes, at.shared_bytes))
        return 0;
    if (shared == NULL)
        return 1;
    if (ciphertext_bytes != at.ciphertext_bytes)
        return FAIL(PROV_R_BAD_LENGTH, "%s ciphertext: %zu bytes, not %zu", key->algorithm->name,
                    ciphertext_bytes, at.ciphertext_bytes);
    if ((key->classical == NULL || decapsulate_classical(key, ciphertext + at.ciphertext.classical,
                                                         shared + at.shared.classical)) &&
        key->algorithm->kem->decaps(shared + at.shared.post_quantum,
                                    ciphertext + at.ciphertext.post_quantum,
                                    key->secret) == OQS_SUCCESS)
        return 1;
    OPENSSL_cleanse(shared, at.shared_bytes);
    return FAIL(PROV_R_INVALID_DATA, "cannot decapsulate this %s ciphertext", key->algorithm->name);
}

static const OSSL_DISPATCH functions[] = {FUNCTION(KEM_NEWCTX, operation_new),
                                          FUNCTION(KEM_FREECTX, operation_free),
                                          FUNCTION(KEM_ENCAPSULATE_INIT, encapsulate_init),
                                          FUNCTION(KEM_ENCAPSULATE, encapsulate),
                                          FUNCTION(KEM_DECAPSULATE_INIT, decapsulate_init),
                                          FUNCTION(KEM_DECAPSULATE, decapsulate),
                                          OSSL_DISPATCH_END};

#define ENTRY(index, names) {names, PROPERTIES, functions, NULL},
const OSSL_ALGORITHM kems[] = {EACH_KEM(ENTRY){NULL, NULL, NULL, NULL}};
