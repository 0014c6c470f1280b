/* Keys, plain and hybrid, and their encodings as strings of bytes. */
#include "provider.h"

struct key *key_new(const struct algorithm *algorithm) {
    struct key *key = OPENSSL_zalloc(sizeof *key);
    if (key != NULL)
        key->algorithm = algorithm;
    return key;
}

static void clear(struct key *key) {
    OPENSSL_free(key->encoded);
    OPENSSL_clear_free(key->secret, key->algorithm->secret_bytes);
    EVP_PKEY_free(key->classical);
    *key = (struct key){.algorithm = key->algorithm};
}

void key_free(struct key *key) {
    if (key != NULL)
        clear(key);
    OPENSSL_free(key);
}

bool key_has(const struct key *key, int selection) {
    return key != NULL && (!(selection & OSSL_KEYMGMT_SELECT_PUBLIC_KEY) || key->public != NULL) &&
           (!(selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) || key->secret != NULL);
}

static bool is_empty(const struct key *key) {
    return key->public == NULL || FAIL(PROV_R_INVALID_KEY, "a key cannot be changed");
}

/* Never leaves a key half filled. */
static bool finish(struct key *key, bool ok) {
    if (!ok)
        clear(key);
    return ok;
}

static bool has_size(const struct key *key, const char *part, size_t size, size_t expected) {
    return size == expected || FAIL(PROV_R_INVALID_KEY_LENGTH, "%s %s: %zu bytes, not %zu",
                                    key->algorithm->name, part, size, expected);
}

/* Makes room for liboqs's two keys, and encodes the public half of `key->classical`. */
static bool allocate_pair(struct key *key) {
    const struct algorithm *algorithm = key->algorithm;
    uint8_t *classical = NULL;
    size_t classical_bytes = 0;
    bool ok = false;
    if (algorithm->classical != NULL) {
        classical_bytes = classical_encode_public(algorithm->classical, key->classical, &classical);
        if (classical_bytes == 0)
            goto done;
    }
    struct offsets at = hybrid_offsets(algorithm, classical_bytes, algorithm->public_bytes);
    bool prefixed = algorithm->sig != NULL && classical != NULL;
    key->encoded_bytes = (prefixed ? PREFIX_BYTES : 0) + classical_bytes + algorithm->public_bytes;
    key->encoded = OPENSSL_malloc(key->encoded_bytes);
    key->secret = OPENSSL_malloc(algorithm->secret_bytes);
    if (key->encoded == NULL || key->secret == NULL)
        goto done;
    key->public = key->encoded + at.post_quantum;
    if (prefixed)
        hybrid_write_prefix(key->encoded, classical_bytes);
    if (classical != NULL)
        memcpy(key->encoded + at.classical, classical, classical_bytes);
    ok = true;
done:
    OPENSSL_free(classical);
    return ok;
}

static bool generate(struct key *key) {
    const struct algorithm *algorithm = key->algorithm;
    if (algorithm->classical != NULL) {
        key->classical = classical_generate(algorithm->classical);
        if (key->classical == NULL)
            return false;
    }
    if (!allocate_pair(key))
        return false;
    OQS_STATUS status = algorithm->kem != NULL ? algorithm->kem->keypair(key->public, key->secret)
                                               : algorithm->sig->keypair(key->public, key->secret);
    return status == OQS_SUCCESS || FAIL(PROV_R_FAILED_TO_GENERATE_KEY, "%s", algorithm->name);
}

bool key_generate(struct key *key) {
    return is_empty(key) && finish(key, generate(key));
}

static bool decode_public(struct key *key, struct bytes in) {
    const struct algorithm *algorithm = key->algorithm;
    struct bytes classical = {NULL, 0};
    struct bytes rest = in;
    size_t expected = algorithm->public_bytes;
    if (algorithm->classical != NULL && algorithm->kem != NULL) {
        classical.size = algorithm->classical->public_bytes;
        expected += classical.size;
    } else if (algorithm->classical != NULL && !hybrid_take_classical(&rest, &classical)) {
        return false;
    }
    if (!has_size(key, "public key", rest.size, expected))
        return false;

    struct offsets at = hybrid_offsets(algorithm, classical.size, algorithm->public_bytes);
    classical.data = in.data + at.classical;
    if (algorithm->classical != NULL) {
        key->classical = classical_decode_public(algorithm->classical, classical);
        if (key->classical == NULL)
            return false;
    }
    key->encoded = OPENSSL_memdup(in.data, in.size);
    if (key->encoded == NULL)
        return false;
    key->encoded_bytes = in.size;
    key->public = key->encoded + at.post_quantum;
    return true;
}

bool key_decode_public(struct key *key, struct bytes in) {
    return is_empty(key) && finish(key, decode_public(key, in));
}

/* liboqs cannot derive a public key from a secret one, so a private key holds both. */
static bool decode_private(struct key *key, struct bytes in) {
    const struct algorithm *algorithm = key->algorithm;
    struct bytes classical = {NULL, 0};
    if (algorithm->classical != NULL && !hybrid_take_classical(&in, &classical))
        return false;
    if (!has_size(key, "private key", in.size, algorithm->secret_bytes + algorithm->public_bytes))
        return false;
    if (algorithm->classical != NULL) {
        key->classical = classical_decode_private(algorithm->classical, classical);
        if (key->classical == NULL)
            return false;
    }
    if (!allocate_pair(key))
        return false;
    memcpy(key->secret, in.data, algorithm->secret_bytes);
    memcpy(key->public, in.data + algorithm->secret_bytes, algorithm->public_bytes);
    return true;
}

static bool is_storable(const struct key *key) {
    return key->algorithm->sig != NULL ||
           FAIL(PROV_R_NOT_SUPPORTED, "a private %s key has no encoding", key->algorithm->name);
}

bool key_decode_private(struct key *key, struct bytes in) {
    return is_storable(key) && is_empty(key) && finish(key, decode_private(key, in));
}

/* Returns the size, or 0. The caller clears and frees `*out`. */
size_t key_encode_private(const struct key *key, uint8_t **out) {
    const struct algorithm *algorithm = key->algorithm;
    uint8_t *classical = NULL;
    if (!is_storable(key) || key->secret == NULL)
        return 0;
    int classical_bytes = key->classical != NULL ? i2d_PrivateKey(key->classical, &classical) : 0;
    if (key->classical != NULL && classical_bytes <= 0)
        return 0;
    size_t at = classical == NULL ? 0 : PREFIX_BYTES + (size_t)classical_bytes;
    size_t size = at + algorithm->secret_bytes + algorithm->public_bytes;
    *out = OPENSSL_malloc(size);
    if (*out != NULL) {
        if (classical != NULL) {
            hybrid_write_prefix(*out, (size_t)classical_bytes);
            memcpy(*out + PREFIX_BYTES, classical, (size_t)classical_bytes);
        }
        memcpy(*out + at, key->secret, algorithm->secret_bytes);
        memcpy(*out + at + algorithm->secret_bytes, key->public, algorithm->public_bytes);
    }
    OPENSSL_clear_free(classical, (size_t)classical_bytes);
    return *out == NULL ? 0 : size;
}
