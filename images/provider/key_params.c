/* Keys to and from OSSL_PARAM lists: provider-keymgmt(7). */
#include "provider.h"

#define PUBLIC_SHARE OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY

static bool decode(struct key *key, const OSSL_PARAM *param,
                   bool (*decoder)(struct key *, struct bytes)) {
    const void *data = NULL;
    size_t size = 0;
    return OSSL_PARAM_get_octet_string_ptr(param, &data, &size) &&
           decoder(key, (struct bytes){data, size});
}

int key_import(void *key, int selection, const OSSL_PARAM params[]) {
    const OSSL_PARAM *private = OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_PRIV_KEY);
    const OSSL_PARAM *public = OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_PUB_KEY);
    if (!(selection & OSSL_KEYMGMT_SELECT_KEYPAIR))
        return 1;
    if ((selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) && private != NULL)
        return decode(key, private, key_decode_private);
    if (public == NULL)
        return FAIL(PROV_R_MISSING_KEY, "nothing to import");
    return decode(key, public, key_decode_public);
}

int key_export(void *keydata, int selection, OSSL_CALLBACK *callback, void *argument) {
    const struct key *key = keydata;
    OSSL_PARAM params[] = {OSSL_PARAM_END, OSSL_PARAM_END, OSSL_PARAM_END};
    OSSL_PARAM *next = params;
    uint8_t *private = NULL;
    size_t private_bytes = 0;
    if ((selection & OSSL_KEYMGMT_SELECT_PUBLIC_KEY) && key->public != NULL)
        *next++ = OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PUB_KEY, key->encoded,
                                                    key->encoded_bytes);
    if ((selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) && key->secret != NULL) {
        private_bytes = key_encode_private(key, &private);
        if (private_bytes == 0)
            return 0;
        *next = OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PRIV_KEY, private, private_bytes);
    }
    int ok = callback(params, argument);
    OPENSSL_clear_free(private, private_bytes);
    return ok;
}

const OSSL_PARAM *key_exchanged_params(int selection) {
    static const OSSL_PARAM params[] = {OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, NULL, 0),
                                        OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PRIV_KEY, NULL, 0),
                                        OSSL_PARAM_END};
    return selection & OSSL_KEYMGMT_SELECT_KEYPAIR ? params : NULL;
}

static int get_param(const struct key *key, OSSL_PARAM *param) {
    const struct algorithm *algorithm = key->algorithm;
    if (strcmp(param->key, OSSL_PKEY_PARAM_BITS) == 0)
        return OSSL_PARAM_set_size_t(param, 8 * key->encoded_bytes);
    if (strcmp(param->key, OSSL_PKEY_PARAM_SECURITY_BITS) == 0)
        return OSSL_PARAM_set_int(param, security_bits(algorithm));
    if (strcmp(param->key, OSSL_PKEY_PARAM_MAX_SIZE) == 0)
        return OSSL_PARAM_set_size_t(param, algorithm->kem != NULL ? kem_ciphertext_bytes(algorithm)
                                                                   : signature_max_bytes(key));
    /* The empty name makes OpenSSL's commands hand over the whole message. */
    if (strcmp(param->key, OSSL_PKEY_PARAM_MANDATORY_DIGEST) == 0 && algorithm->sig != NULL)
        return OSSL_PARAM_set_utf8_string(param, "");
    if (key->public != NULL &&
        (strcmp(param->key, PUBLIC_SHARE) == 0 || strcmp(param->key, OSSL_PKEY_PARAM_PUB_KEY) == 0))
        return OSSL_PARAM_set_octet_string(param, key->encoded, key->encoded_bytes);
    return 1;
}

int key_get_params(void *key, OSSL_PARAM params[]) {
    for (OSSL_PARAM *param = params; param != NULL && param->key != NULL; param++)
        if (!get_param(key, param))
            return 0;
    return 1;
}

const OSSL_PARAM *key_gettable_params([[maybe_unused]] void *provider) {
    static const OSSL_PARAM params[] = {
        OSSL_PARAM_int(OSSL_PKEY_PARAM_BITS, NULL),
        OSSL_PARAM_int(OSSL_PKEY_PARAM_SECURITY_BITS, NULL),
        OSSL_PARAM_int(OSSL_PKEY_PARAM_MAX_SIZE, NULL),
        OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_MANDATORY_DIGEST, NULL, 0),
        OSSL_PARAM_octet_string(PUBLIC_SHARE, NULL, 0),
        OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, NULL, 0),
        OSSL_PARAM_END};
    return params;
}

/* A TLS server puts the client's key share into an empty key this way. */
int key_set_params(void *key, const OSSL_PARAM params[]) {
    const OSSL_PARAM *share = OSSL_PARAM_locate_const(params, PUBLIC_SHARE);
    return share == NULL || decode(key, share, key_decode_public);
}

const OSSL_PARAM *key_settable_params([[maybe_unused]] void *provider) {
    static const OSSL_PARAM params[] = {OSSL_PARAM_octet_string(PUBLIC_SHARE, NULL, 0),
                                        OSSL_PARAM_END};
    return params;
}
