/* The classical keys of hybrids. Like liboqs, this uses OpenSSL's default library context. */
#include "provider.h"

#include <openssl/ec.h>

const struct classical classical_p256 = {"EC", "prime256v1", 0, 65, 32};
const struct classical classical_p384 = {"EC", "secp384r1", 0, 97, 48};
const struct classical classical_p521 = {"EC", "secp521r1", 0, 133, 66};
const struct classical classical_x25519 = {"X25519", NULL, 0, 32, 32};
const struct classical classical_x448 = {"X448", NULL, 0, 56, 56};
const struct classical classical_rsa3072 = {"RSA", NULL, 3072, 0, 0};

EVP_PKEY *classical_generate(const struct classical *classical) {
    if (classical->rsa_bits != 0)
        return EVP_PKEY_Q_keygen(NULL, NULL, classical->key_type, classical->rsa_bits);
    if (classical->curve != NULL)
        return EVP_PKEY_Q_keygen(NULL, NULL, classical->key_type, classical->curve);
    return EVP_PKEY_Q_keygen(NULL, NULL, classical->key_type);
}

/* DER names its own curve or size, which must be the one that the hybrid's name promises. */
static bool is_as_named(const struct classical *classical, const EVP_PKEY *key) {
    char curve[32];
    if (!EVP_PKEY_is_a(key, classical->key_type))
        return false;
    if (classical->curve == NULL)
        return (size_t)EVP_PKEY_get_bits(key) == classical->rsa_bits;
    return EVP_PKEY_get_group_name(key, curve, sizeof curve, NULL) &&
           strcmp(curve, classical->curve) == 0;
}

static EVP_PKEY *decode_der(const struct classical *classical, struct bytes in,
                            EVP_PKEY *(*decode)(int, EVP_PKEY **, const uint8_t **, long)) {
    const uint8_t *end = in.data;
    int type = classical->rsa_bits != 0 ? EVP_PKEY_RSA : EVP_PKEY_EC;
    EVP_PKEY *key = decode(type, NULL, &end, (long)in.size);
    if (key != NULL && end == in.data + in.size && is_as_named(classical, key))
        return key;
    ERR_raise_data(ERR_LIB_PROV, PROV_R_INVALID_KEY, "the hybrid's %s key", classical->key_type);
    EVP_PKEY_free(key);
    return NULL;
}

/* RFC 8446, 4.2.8.2. OpenSSL would also take X9.62's "hybrid" form, which is as long. */
static bool is_plain_point(const struct classical *classical, struct bytes in) {
    if (in.size != classical->public_bytes ||
        (classical->curve != NULL && in.data[0] != POINT_CONVERSION_UNCOMPRESSED))
        return FAIL(PROV_R_INVALID_KEY, "the hybrid's %s key is no uncompressed point of %zu bytes",
                    classical->key_type, classical->public_bytes);
    return true;
}

EVP_PKEY *classical_decode_public(const struct classical *classical, struct bytes in) {
    if (classical->rsa_bits != 0)
        return decode_der(classical, in, d2i_PublicKey);
    if (!is_plain_point(classical, in))
        return NULL;
    OSSL_PARAM params[] = {
        OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, (void *)in.data, in.size), OSSL_PARAM_END,
        OSSL_PARAM_END};
    if (classical->curve != NULL)
        params[1] = OSSL_PARAM_construct_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME,
                                                     (char *)classical->curve, 0);
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, classical->key_type, NULL);
    if (context == NULL || EVP_PKEY_fromdata_init(context) <= 0 ||
        EVP_PKEY_fromdata(context, &key, EVP_PKEY_PUBLIC_KEY, params) <= 0)
        ERR_raise_data(ERR_LIB_PROV, PROV_R_INVALID_KEY, "the hybrid's point");
    EVP_PKEY_CTX_free(context);
    return key;
}

EVP_PKEY *classical_decode_private(const struct classical *classical, struct bytes in) {
    return decode_der(classical, in, d2i_PrivateKey);
}

/* Returns the size, or 0. */
size_t classical_encode_public(const struct classical *classical, EVP_PKEY *key, uint8_t **out) {
    if (classical->rsa_bits != 0) {
        int size = i2d_PublicKey(key, out);
        return size > 0 ? (size_t)size : 0;
    }
    size_t size = EVP_PKEY_get1_encoded_public_key(key, out);
    return size != 0 && is_plain_point(classical, (struct bytes){*out, size}) ? size : 0;
}

/* This checks the peer's key in full, as OpenSSL's own groups do, so that their times compare. */
bool classical_derive(const struct classical *classical, EVP_PKEY *own, EVP_PKEY *peer,
                      uint8_t *shared) {
    size_t size = classical->shared_bytes;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, own, NULL);
    bool ok = context != NULL && EVP_PKEY_derive_init(context) > 0 &&
              EVP_PKEY_derive_set_peer(context, peer) > 0 &&
              EVP_PKEY_derive(context, shared, &size) > 0 && size == classical->shared_bytes;
    EVP_PKEY_CTX_free(context);
    return ok;
}
