/* What OpenSSL's KEMs and signatures share. */
#include "scheme.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <stdio.h>
#include <string.h>

EVP_PKEY_CTX *evp_context(const struct choice *choice, int (*init)(EVP_PKEY_CTX *)) {
    require(choice->type, "no algorithm is given");
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, choice->type, NULL);
    require(context && init(context) > 0, "OpenSSL has no such algorithm");
    if (choice->option && init != EVP_PKEY_fromdata_init) {
        char name[64];
        int length = (int)strcspn(choice->option, ":");
        (void)snprintf(name, sizeof name, "%.*s", length, choice->option);
        require(choice->option[length] &&
                    EVP_PKEY_CTX_ctrl_str(context, name, choice->option + length + 1) > 0,
                "OpenSSL refuses the key's option");
    }
    return context;
}

/* RSA has no raw form, so its sizes are those of PKCS #1. */
static size_t size_of(const OSSL_PARAM *params, const char *name, const EVP_PKEY *key,
                      int (*encode)(const EVP_PKEY *, uint8_t **)) {
    const OSSL_PARAM *param = OSSL_PARAM_locate_const(params, name);
    long size = param ? (long)param->data_size : encode(key, NULL);
    require(size > 0, "cannot find the key's size");
    return (size_t)size;
}

void evp_note_sizes(struct scheme *scheme) {
    OSSL_PARAM *params = NULL;
    if (EVP_PKEY_todata(scheme->own, EVP_PKEY_KEYPAIR, &params) != 1) {
        ERR_clear_error(); /* The private key of a hybrid KEM has no encoding, and so no size. */
        return;
    }
    scheme->secret_key.size =
        size_of(params, OSSL_PKEY_PARAM_PRIV_KEY, scheme->own, i2d_PrivateKey);
    if (!scheme->public_key.data) {
        scheme->public_key.size =
            size_of(params, OSSL_PKEY_PARAM_PUB_KEY, scheme->own, i2d_PublicKey);
    }
    OSSL_PARAM_free(params);
}
