/* Signature keys as DER, PEM and text: provider-encoder(7). */
#include "provider.h"

#include <openssl/pem.h>
#include <openssl/pkcs12.h>

struct encoder {
    const struct provider *provider;
    bool encrypts; /* apart from `cipher`, so that an unknown cipher never means plain text */
    EVP_CIPHER *cipher;
};

struct request {
    const struct encoder *encoder;
    const struct key *key;
    int selection;
    bool pem;
    OSSL_PASSPHRASE_CALLBACK *ask;
    void *ask_argument;
};

static void *encoder_new(void *provider) {
    const struct encoder encoder = {.provider = provider};
    return OPENSSL_memdup(&encoder, sizeof encoder);
}

static void encoder_free(struct encoder *encoder) {
    if (encoder != NULL)
        EVP_CIPHER_free(encoder->cipher);
    OPENSSL_free(encoder);
}

static int set_params(struct encoder *encoder, const OSSL_PARAM params[]) {
    const OSSL_PARAM *param = OSSL_PARAM_locate_const(params, OSSL_ENCODER_PARAM_CIPHER);
    const char *name = NULL;
    if (param == NULL)
        return 1;
    if (!OSSL_PARAM_get_utf8_string_ptr(param, &name))
        return 0;
    EVP_CIPHER_free(encoder->cipher);
    encoder->encrypts = name != NULL;
    encoder->cipher = name != NULL ? EVP_CIPHER_fetch(NULL, name, NULL) : NULL;
    return name == NULL || encoder->cipher != NULL;
}

static const OSSL_PARAM *settable_params([[maybe_unused]] void *provider) {
    static const OSSL_PARAM params[] = {OSSL_PARAM_utf8_string(OSSL_ENCODER_PARAM_CIPHER, NULL, 0),
                                        OSSL_PARAM_END};
    return params;
}

/* An object from OpenSSL's table, which nobody needs to free. */
static ASN1_OBJECT *oid_of(const struct key *key) {
    return OBJ_nid2obj(OBJ_sn2nid(key->algorithm->name));
}

static bool write_public(BIO *out, const struct request *request) {
    const struct key *key = request->key;
    X509_PUBKEY *info = X509_PUBKEY_new();
    uint8_t *copy = OPENSSL_memdup(key->encoded, key->encoded_bytes);
    bool ok = info != NULL && copy != NULL &&
              X509_PUBKEY_set0_param(info, oid_of(key), V_ASN1_UNDEF, NULL, copy,
                                     (int)key->encoded_bytes);
    if (!ok)
        OPENSSL_free(copy);
    ok = ok &&
         (request->pem ? PEM_write_bio_X509_PUBKEY(out, info) : i2d_X509_PUBKEY_bio(out, info));
    X509_PUBKEY_free(info);
    return ok;
}

static PKCS8_PRIV_KEY_INFO *private_key_info(const struct key *key) {
    ASN1_OCTET_STRING content = {.type = V_ASN1_OCTET_STRING};
    content.length = (int)key_encode_private(key, &content.data);
    uint8_t *der = NULL;
    int size = content.length > 0 ? i2d_ASN1_OCTET_STRING(&content, &der) : 0;
    OPENSSL_clear_free(content.data, (size_t)content.length);
    if (size <= 0)
        return NULL;
    PKCS8_PRIV_KEY_INFO *info = PKCS8_PRIV_KEY_INFO_new();
    if (info != NULL && PKCS8_pkey_set0(info, oid_of(key), 0, V_ASN1_UNDEF, NULL, der, size))
        return info;
    OPENSSL_clear_free(der, (size_t)size);
    PKCS8_PRIV_KEY_INFO_free(info);
    return NULL;
}

static bool write_encrypted(BIO *out, const struct request *request, PKCS8_PRIV_KEY_INFO *info) {
    char passphrase[PEM_BUFSIZE];
    size_t size = 0;
    if (request->encoder->cipher == NULL ||
        !request->ask(passphrase, sizeof passphrase, &size, NULL, request->ask_argument))
        return FAIL(PROV_R_UNABLE_TO_GET_PASSPHRASE, "the key was not written");
    X509_SIG *sealed =
        PKCS8_encrypt(-1, request->encoder->cipher, passphrase, (int)size, NULL, 0, 0, info);
    OPENSSL_cleanse(passphrase, sizeof passphrase);
    bool ok = sealed != NULL &&
              (request->pem ? PEM_write_bio_PKCS8(out, sealed) : i2d_PKCS8_bio(out, sealed));
    X509_SIG_free(sealed);
    return ok;
}

static bool write_private(BIO *out, const struct request *request) {
    PKCS8_PRIV_KEY_INFO *info = private_key_info(request->key);
    bool ok = info != NULL;
    if (ok && request->encoder->encrypts)
        ok = write_encrypted(out, request, info);
    else if (ok)
        ok = request->pem ? PEM_write_bio_PKCS8_PRIV_KEY_INFO(out, info)
                          : i2d_PKCS8_PRIV_KEY_INFO_bio(out, info);
    PKCS8_PRIV_KEY_INFO_free(info);
    return ok;
}

static bool write_hex(BIO *out, const char *label, const uint8_t *data, size_t size) {
    return size > 0 && BIO_printf(out, "%s:\n", label) > 0 && ASN1_buf_print(out, data, size, 4);
}

static bool write_text(BIO *out, const struct request *request) {
    const struct key *key = request->key;
    bool private = (request->selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) && key->secret != NULL;
    uint8_t *secret = NULL;
    size_t size = private ? key_encode_private(key, &secret) : 0;
    bool ok =
        BIO_printf(out, "%s %s-Key:\n", key->algorithm->name, private ? "Private" : "Public") > 0 &&
        (!private || write_hex(out, "priv", secret, size)) &&
        write_hex(out, "pub", key->encoded, key->encoded_bytes);
    OPENSSL_clear_free(secret, size);
    return ok;
}

static int encode(OSSL_CORE_BIO *out, bool (*writer)(BIO *, const struct request *),
                  const struct request *request) {
    if (!key_has(request->key, OSSL_KEYMGMT_SELECT_PUBLIC_KEY))
        return FAIL(PROV_R_MISSING_KEY, "nothing to encode");
    BIO *bio = BIO_new_from_core_bio(request->encoder->provider->context, out);
    bool ok = bio != NULL && writer(bio, request);
    BIO_free(bio);
    return ok;
}

static int selects_public([[maybe_unused]] void *provider, int selection) {
    return (selection & OSSL_KEYMGMT_SELECT_KEYPAIR) == OSSL_KEYMGMT_SELECT_PUBLIC_KEY;
}

static int selects_private([[maybe_unused]] void *provider, int selection) {
    return (selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) != 0;
}

static int selects_text([[maybe_unused]] void *provider, int selection) {
    return (selection & OSSL_KEYMGMT_SELECT_KEYPAIR) != 0;
}

#define ENCODER(name, part, pem)                                                                   \
    static int encode_##name(void *encoder, OSSL_CORE_BIO *out, const void *key,                   \
                             [[maybe_unused]] const OSSL_PARAM abstract[], int selection,          \
                             OSSL_PASSPHRASE_CALLBACK *ask, void *ask_argument) {                  \
        const struct request request = {encoder, key, selection, pem, ask, ask_argument};          \
        return encode(out, write_##part, &request);                                                \
    }                                                                                              \
    static const OSSL_DISPATCH name##_functions[] = {                                              \
        FUNCTION(ENCODER_NEWCTX, encoder_new),                                                     \
        FUNCTION(ENCODER_FREECTX, encoder_free),                                                   \
        FUNCTION(ENCODER_SET_CTX_PARAMS, set_params),                                              \
        FUNCTION(ENCODER_SETTABLE_CTX_PARAMS, settable_params),                                    \
        FUNCTION(ENCODER_DOES_SELECTION, selects_##part),                                          \
        FUNCTION(ENCODER_ENCODE, encode_##name),                                                   \
        OSSL_DISPATCH_END};
ENCODER(public_der, public, false)
ENCODER(public_pem, public, true)
ENCODER(private_der, private, false)
ENCODER(private_pem, private, true)
ENCODER(text, text, false)

#define ENTRY(names, output, name) {names, PROPERTIES ",output=" output, name##_functions, NULL},
#define ENTRIES(index, names)                                                                      \
    ENTRY(names, "der,structure=SubjectPublicKeyInfo", public_der)                                 \
    ENTRY(names, "pem,structure=SubjectPublicKeyInfo", public_pem)                                 \
    ENTRY(names, "der,structure=PrivateKeyInfo", private_der)                                      \
    ENTRY(names, "pem,structure=PrivateKeyInfo", private_pem)                                      \
    ENTRY(names, "text", text)
const OSSL_ALGORITHM encoders[] = {EACH_SIG(ENTRIES){NULL, NULL, NULL, NULL}};
