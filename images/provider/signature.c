/* Signatures, plain and hybrid, over a whole message given at once: provider-signature(7). */
#include "provider.h"

#include <openssl/x509.h>

struct operation {
    const struct key *key; /* OpenSSL keeps it alive for as long as the operation */
};

size_t signature_max_bytes(const struct key *key) {
    size_t size = key->algorithm->sig->length_signature;
    if (key->classical != NULL)
        size += PREFIX_BYTES + (size_t)EVP_PKEY_get_size(key->classical);
    return size;
}

static const char *classical_digest(const struct key *key) {
    unsigned level = key->algorithm->nist_level;
    return level == 1 ? "SHA256" : level <= 3 ? "SHA384" : "SHA512";
}

/* Writes the prefix and the classical signature. Returns their size, or 0. */
static size_t sign_classical(const struct key *key, uint8_t *out, struct bytes message) {
    size_t size = (size_t)EVP_PKEY_get_size(key->classical);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool ok = context != NULL &&
              EVP_DigestSignInit_ex(context, NULL, classical_digest(key), NULL, NULL,
                                    key->classical, NULL) > 0 &&
              EVP_DigestSign(context, out + PREFIX_BYTES, &size, message.data, message.size) > 0;
    EVP_MD_CTX_free(context);
    hybrid_write_prefix(out, size);
    return ok ? PREFIX_BYTES + size : 0;
}

static bool verify_classical(const struct key *key, struct bytes signature, struct bytes message) {
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool ok =
        context != NULL &&
        EVP_DigestVerifyInit_ex(context, NULL, classical_digest(key), NULL, NULL, key->classical,
                                NULL) > 0 &&
        EVP_DigestVerify(context, signature.data, signature.size, message.data, message.size) == 1;
    EVP_MD_CTX_free(context);
    return ok;
}

static int sign(const struct operation *operation, uint8_t *out, size_t *out_bytes, size_t capacity,
                const uint8_t *message, size_t message_bytes) {
    const struct key *key = operation->key;
    size_t needed = signature_max_bytes(key);
    if (out == NULL) {
        *out_bytes = needed;
        return 1;
    }
    if (capacity < needed)
        return FAIL(PROV_R_OUTPUT_BUFFER_TOO_SMALL, "%zu bytes, not %zu", capacity, needed);
    size_t at = 0;
    if (key->classical != NULL) {
        at = sign_classical(key, out, (struct bytes){message, message_bytes});
        if (at == 0)
            return 0;
    }
    size_t size = key->algorithm->sig->length_signature;
    if (key->algorithm->sig->sign(out + at, &size, message, message_bytes, key->secret) !=
        OQS_SUCCESS)
        return FAIL(PROV_R_FAILED_TO_SIGN, "%s", key->algorithm->name);
    *out_bytes = at + size;
    return 1;
}

static int verify(const struct operation *operation, const uint8_t *signature,
                  size_t signature_bytes, const uint8_t *message, size_t message_bytes) {
    const struct key *key = operation->key;
    const struct algorithm *algorithm = key->algorithm;
    struct bytes rest = {signature, signature_bytes};
    struct bytes classical = {NULL, 0};
    if (key->classical != NULL && !hybrid_take_classical(&rest, &classical))
        return 0;
    /* This cannot be left to liboqs: its CROSS ignores the length, and reads a whole signature. */
    size_t full = algorithm->sig->length_signature;
    if (rest.size == 0 || rest.size > full || (rest.size < full && !algorithm->signature_varies))
        return FAIL(PROV_R_INVALID_SIGNATURE_SIZE, "%s signature: %zu bytes", algorithm->name,
                    signature_bytes);
    if (key->classical != NULL &&
        !verify_classical(key, classical, (struct bytes){message, message_bytes}))
        return 0;
    return algorithm->sig->verify(message, message_bytes, rest.data, rest.size, key->public) ==
           OQS_SUCCESS;
}

bool signature_check_pair(const struct key *key) {
    static const uint8_t message[] = "Do the halves of this key belong together?";
    const struct operation operation = {key};
    size_t size = signature_max_bytes(key);
    uint8_t *signature = OPENSSL_malloc(size);
    bool ok = signature != NULL &&
              sign(&operation, signature, &size, size, message, sizeof message) &&
              verify(&operation, signature, size, message, sizeof message);
    OPENSSL_free(signature);
    return ok || FAIL(PROV_R_INVALID_KEY, "the public key does not match the private key");
}

static void *operation_new([[maybe_unused]] void *provider, [[maybe_unused]] const char *query) {
    return OPENSSL_zalloc(sizeof(struct operation));
}

static void *operation_copy(const struct operation *operation) {
    return OPENSSL_memdup(operation, sizeof *operation);
}

static void operation_free(void *operation) {
    OPENSSL_free(operation);
}

/* With no key, OpenSSL starts again with the last one. */
static int begin(struct operation *operation, const char *digest, const struct key *key,
                 const OSSL_PARAM params[], int selection) {
    if (key == NULL)
        key = operation->key;
    if (!key_has(key, selection) || key->algorithm->sig == NULL)
        return FAIL(PROV_R_MISSING_KEY, "this key cannot be used for that");
    if (digest != NULL && digest[0] != '\0')
        return FAIL(PROV_R_INVALID_DIGEST, "%s takes no digest", key->algorithm->name);
    if (OSSL_PARAM_locate_const(params, OSSL_SIGNATURE_PARAM_CONTEXT_STRING) != NULL)
        return FAIL(PROV_R_NOT_SUPPORTED, "%s takes no context string", key->algorithm->name);
    operation->key = key;
    return 1;
}

static int digest_sign_init(void *operation, const char *digest, void *key,
                            const OSSL_PARAM params[]) {
    return begin(operation, digest, key, params, OSSL_KEYMGMT_SELECT_PRIVATE_KEY);
}

static int digest_verify_init(void *operation, const char *digest, void *key,
                              const OSSL_PARAM params[]) {
    return begin(operation, digest, key, params, OSSL_KEYMGMT_SELECT_PUBLIC_KEY);
}

static int sign_init(void *operation, void *key, const OSSL_PARAM params[]) {
    return digest_sign_init(operation, NULL, key, params);
}

static int verify_init(void *operation, void *key, const OSSL_PARAM params[]) {
    return digest_verify_init(operation, NULL, key, params);
}

/* The AlgorithmIdentifier for a certificate: the key's OID, and no parameters. */
static int get_params(const struct operation *operation, OSSL_PARAM params[]) {
    OSSL_PARAM *param = OSSL_PARAM_locate(params, OSSL_SIGNATURE_PARAM_ALGORITHM_ID);
    if (param == NULL)
        return 1;
    if (operation->key == NULL)
        return 0;
    X509_ALGOR identifier = {.algorithm = OBJ_txt2obj(operation->key->algorithm->oid, 1)};
    uint8_t *der = NULL;
    int size = identifier.algorithm != NULL ? i2d_X509_ALGOR(&identifier, &der) : 0;
    int ok = size > 0 && OSSL_PARAM_set_octet_string(param, der, (size_t)size);
    OPENSSL_free(der);
    ASN1_OBJECT_free(identifier.algorithm);
    return ok;
}

static const OSSL_PARAM *gettable_params([[maybe_unused]] void *operation,
                                         [[maybe_unused]] void *provider) {
    static const OSSL_PARAM params[] = {
        OSSL_PARAM_octet_string(OSSL_SIGNATURE_PARAM_ALGORITHM_ID, NULL, 0), OSSL_PARAM_END};
    return params;
}

static const OSSL_DISPATCH functions[] = {
    FUNCTION(SIGNATURE_NEWCTX, operation_new),
    FUNCTION(SIGNATURE_DUPCTX, operation_copy),
    FUNCTION(SIGNATURE_FREECTX, operation_free),
    FUNCTION(SIGNATURE_SIGN_INIT, sign_init),
    FUNCTION(SIGNATURE_SIGN_MESSAGE_INIT, sign_init),
    FUNCTION(SIGNATURE_SIGN, sign),
    FUNCTION(SIGNATURE_VERIFY_INIT, verify_init),
    FUNCTION(SIGNATURE_VERIFY_MESSAGE_INIT, verify_init),
    FUNCTION(SIGNATURE_VERIFY, verify),
    FUNCTION(SIGNATURE_DIGEST_SIGN_INIT, digest_sign_init),
    FUNCTION(SIGNATURE_DIGEST_SIGN, sign),
    FUNCTION(SIGNATURE_DIGEST_VERIFY_INIT, digest_verify_init),
    FUNCTION(SIGNATURE_DIGEST_VERIFY, verify),
    FUNCTION(SIGNATURE_GET_CTX_PARAMS, get_params),
    FUNCTION(SIGNATURE_GETTABLE_CTX_PARAMS, gettable_params),
    OSSL_DISPATCH_END};

#define ENTRY(index, names) {names, PROPERTIES, functions, NULL},
const OSSL_ALGORITHM signatures[] = {EACH_SIG(ENTRY){NULL, NULL, NULL, NULL}};
