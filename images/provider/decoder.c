/*
 * Signature keys from DER: provider-decoder(7). OpenSSL's default provider has undone PEM and
 * encryption by the time that these run.
 */
#include "provider.h"

#include <openssl/asn1t.h>
#include <openssl/core_object.h>
#include <openssl/x509.h>

struct decoder {
    const struct provider *provider;
    const struct algorithm *algorithm;
};

/* OpenSSL's own X509_PUBKEY will not do: parsing one calls the decoders, and so this file again. */
typedef struct {
    X509_ALGOR *identifier;
    ASN1_BIT_STRING *key;
} PublicKeyInfo;

/* clang-format off */
ASN1_SEQUENCE(PublicKeyInfo) = {
    ASN1_SIMPLE(PublicKeyInfo, identifier, X509_ALGOR),
    ASN1_SIMPLE(PublicKeyInfo, key, ASN1_BIT_STRING),
} static_ASN1_SEQUENCE_END(PublicKeyInfo)

static void decoder_free(void *decoder) {
    OPENSSL_free(decoder);
}
/* clang-format on */

static void *decoder_new(void *provider, size_t index) {
    const struct decoder decoder = {provider, algorithm_at(provider, index)};
    return OPENSSL_memdup(&decoder, sizeof decoder);
}

/* Input of another structure is no error: OpenSSL offers it to one decoder after another. */
static void *read_item(const struct decoder *decoder, OSSL_CORE_BIO *in, const ASN1_ITEM *item) {
    BIO *bio = BIO_new_from_core_bio(decoder->provider->context, in);
    ERR_set_mark();
    void *value = bio != NULL ? ASN1_item_d2i_bio(item, bio, NULL) : NULL;
    ERR_pop_to_mark();
    BIO_free(bio);
    return value;
}

static bool is_ours(const struct decoder *decoder, const X509_ALGOR *identifier) {
    const char *name = OBJ_nid2sn(OBJ_obj2nid(identifier->algorithm));
    return identifier->parameter == NULL && name != NULL &&
           strcmp(name, decoder->algorithm->name) == 0;
}

/* Makes the key and offers it to OpenSSL, which takes it through the key manager's `load`. */
static int deliver(const struct decoder *decoder, bool (*decode)(struct key *, struct bytes),
                   const ASN1_STRING *content, OSSL_CALLBACK *callback, void *argument) {
    const char *name = decoder->algorithm->name;
    int type = OSSL_OBJECT_PKEY;
    struct key *key = key_new(decoder->algorithm);
    const OSSL_PARAM params[] = {
        OSSL_PARAM_int(OSSL_OBJECT_PARAM_TYPE, &type),
        OSSL_PARAM_utf8_string(OSSL_OBJECT_PARAM_DATA_TYPE, (char *)name, strlen(name)),
        OSSL_PARAM_octet_string(OSSL_OBJECT_PARAM_REFERENCE, (void *)&key, sizeof(struct key *)),
        OSSL_PARAM_END};
    int ok = key != NULL && decode(key, (struct bytes){content->data, (size_t)content->length}) &&
             callback(params, argument);
    key_free(key);
    return ok;
}

static int decode_public(const struct decoder *decoder, OSSL_CORE_BIO *in,
                         [[maybe_unused]] int selection, OSSL_CALLBACK *callback, void *argument,
                         [[maybe_unused]] OSSL_PASSPHRASE_CALLBACK *ask,
                         [[maybe_unused]] void *ask_argument) {
    const long unused_bits = 0x07;
    PublicKeyInfo *info = read_item(decoder, in, ASN1_ITEM_rptr(PublicKeyInfo));
    int ok = 1;
    if (info != NULL && is_ours(decoder, info->identifier))
        ok = info->key->flags & unused_bits
                 ? FAIL(PROV_R_BAD_ENCODING, "the public key ends within a byte")
                 : deliver(decoder, key_decode_public, info->key, callback, argument);
    ASN1_item_free((ASN1_VALUE *)info, ASN1_ITEM_rptr(PublicKeyInfo));
    return ok;
}

static int decode_private(const struct decoder *decoder, OSSL_CORE_BIO *in,
                          [[maybe_unused]] int selection, OSSL_CALLBACK *callback, void *argument,
                          [[maybe_unused]] OSSL_PASSPHRASE_CALLBACK *ask,
                          [[maybe_unused]] void *ask_argument) {
    PKCS8_PRIV_KEY_INFO *info = read_item(decoder, in, ASN1_ITEM_rptr(PKCS8_PRIV_KEY_INFO));
    const X509_ALGOR *identifier = NULL;
    const uint8_t *der = NULL;
    int size = 0;
    int ok = 1;
    if (info != NULL && PKCS8_pkey_get0(NULL, &der, &size, &identifier, info) &&
        is_ours(decoder, identifier)) {
        const uint8_t *end = der;
        ASN1_OCTET_STRING *content = d2i_ASN1_OCTET_STRING(NULL, &end, size);
        ok = content == NULL || end != der + size
                 ? FAIL(PROV_R_BAD_ENCODING, "the private key is not one OCTET STRING")
                 : deliver(decoder, key_decode_private, content, callback, argument);
        ASN1_STRING_clear_free(content);
    }
    PKCS8_PRIV_KEY_INFO_free(info);
    return ok;
}

/* A selection of 0 asks for whatever the input holds. */
static int selects_public([[maybe_unused]] void *provider, int selection) {
    return selection == 0 ||
           (selection & OSSL_KEYMGMT_SELECT_KEYPAIR) == OSSL_KEYMGMT_SELECT_PUBLIC_KEY;
}

static int selects_private([[maybe_unused]] void *provider, int selection) {
    return selection == 0 || (selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) != 0;
}

/* For when OpenSSL picks another provider's key manager for the same name. */
static int export_object([[maybe_unused]] void *decoder, struct key *const *reference, size_t size,
                         OSSL_CALLBACK *callback, void *argument) {
    return size == sizeof(struct key *) &&
           key_export(*reference, OSSL_KEYMGMT_SELECT_ALL, callback, argument);
}

#define FUNCTIONS(part, index)                                                                     \
    static const OSSL_DISPATCH part##_##index[] = {                                                \
        FUNCTION(DECODER_NEWCTX, new_##index),                                                     \
        FUNCTION(DECODER_FREECTX, decoder_free),                                                   \
        FUNCTION(DECODER_DOES_SELECTION, selects_##part),                                          \
        FUNCTION(DECODER_DECODE, decode_##part),                                                   \
        FUNCTION(DECODER_EXPORT_OBJECT, export_object),                                            \
        OSSL_DISPATCH_END};
#define DECODERS(index, names)                                                                     \
    static void *new_##index(void *provider) {                                                     \
        return decoder_new(provider, index);                                                       \
    }                                                                                              \
    FUNCTIONS(public, index)                                                                       \
    FUNCTIONS(private, index)
EACH_SIG(DECODERS)

#define ENTRIES(index, names)                                                                      \
    {names, PROPERTIES ",input=der,structure=SubjectPublicKeyInfo", public_##index, NULL},         \
        {names, PROPERTIES ",input=der,structure=PrivateKeyInfo", private_##index, NULL},
const OSSL_ALGORITHM decoders[] = {EACH_SIG(ENTRIES){NULL, NULL, NULL, NULL}};
