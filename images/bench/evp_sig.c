/* OpenSSL's signatures, as TLS 1.3 makes them: RSA with PSS, and a salt as long as the digest. */
#include "scheme.h"

#include <openssl/core_names.h>

enum { MAX_SIGNATURE_BYTES = 65535 };

static const OSSL_PARAM PSS[] = {
    OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_PAD_MODE, "pss", 3),
    OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_PSS_SALTLEN, "digest", 6),
    OSSL_PARAM_END,
};
static const OSSL_PARAM *padding;

static bool keygen(void *argument) {
    struct scheme *s = argument;
    return EVP_PKEY_keygen(s->generator, &s->own) > 0 &&
           EVP_PKEY_todata(s->own, EVP_PKEY_PUBLIC_KEY, &s->exported) == 1;
}

static bool import(void *argument) {
    struct scheme *s = argument;
    return EVP_PKEY_fromdata(s->importer, &s->peer, EVP_PKEY_PUBLIC_KEY, s->exported) > 0;
}

static bool sign(void *argument) {
    struct scheme *s = argument;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    s->made.size = s->made.room;
    bool ok =
        context &&
        EVP_DigestSignInit_ex(context, NULL, job.digest, NULL, NULL, s->own, padding) > 0 &&
        EVP_DigestSign(context, s->made.data, &s->made.size, s->message.data, s->message.size) > 0;
    EVP_MD_CTX_free(context);
    return ok;
}

static bool verify(void *argument) {
    struct scheme *s = argument;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool ok =
        context &&
        EVP_DigestVerifyInit_ex(context, NULL, job.digest, NULL, NULL, s->peer, padding) > 0 &&
        EVP_DigestVerify(context, s->made.data, s->made.size, s->message.data, s->message.size) ==
            1;
    EVP_MD_CTX_free(context);
    return ok;
}

void evp_open_sig(struct scheme *scheme) {
    scheme->generator = evp_context(&job.sig, EVP_PKEY_keygen_init);
    scheme->importer = evp_context(&job.sig, EVP_PKEY_fromdata_init);
    padding = EVP_PKEY_CTX_is_a(scheme->generator, "RSA") ? PSS : NULL;
    scheme->keygen = keygen;
    scheme->import = import;
    scheme->make = sign;
    scheme->take = verify;
    scheme->made = buffer_new(MAX_SIGNATURE_BYTES);
}
