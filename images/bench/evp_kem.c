/* OpenSSL's KEMs, by the calls that libssl makes. Diffie-Hellman is a KEM whose ciphertext is a
 * second public key. */
#include "scheme.h"

#include <openssl/core_names.h>

enum { MAX_SHARE_BYTES = 65535 }; /* RFC 8446, section 4.2.8. */

static bool generate(const struct scheme *s, EVP_PKEY **key, struct buffer *share) {
    return EVP_PKEY_keygen(s->generator, key) > 0 &&
           EVP_PKEY_get_octet_string_param(*key, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, share->data,
                                           share->room, &share->size);
}

static bool decode(const struct scheme *s, EVP_PKEY **key, const struct buffer *share) {
    return EVP_PKEY_paramgen(s->importer, key) > 0 &&
           EVP_PKEY_set1_encoded_public_key(*key, share->data, share->size) > 0;
}

static bool keygen(void *argument) {
    struct scheme *s = argument;
    return generate(s, &s->own, &s->public_key);
}

static bool import(void *argument) {
    struct scheme *s = argument;
    return decode(s, &s->peer, &s->public_key);
}

static bool encaps(void *argument) {
    struct scheme *s = argument;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, s->peer, NULL);
    s->made.size = s->made.room;
    s->message.size = s->message.room;
    bool ok = context && EVP_PKEY_encapsulate_init(context, NULL) > 0 &&
              EVP_PKEY_encapsulate(context, s->made.data, &s->made.size, s->message.data,
                                   &s->message.size) > 0;
    EVP_PKEY_CTX_free(context);
    return ok;
}

static bool decaps(void *argument) {
    struct scheme *s = argument;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, s->own, NULL);
    s->taken.size = s->taken.room;
    bool ok = context && EVP_PKEY_decapsulate_init(context, NULL) > 0 &&
              EVP_PKEY_decapsulate(context, s->taken.data, &s->taken.size, s->made.data,
                                   s->made.size) > 0;
    EVP_PKEY_CTX_free(context);
    return ok;
}

static bool derive(EVP_PKEY *own, EVP_PKEY *peer, struct buffer *secret) {
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, own, NULL);
    secret->size = secret->room;
    bool ok = context && EVP_PKEY_derive_init(context) > 0 &&
              EVP_PKEY_derive_set_peer(context, peer) > 0 &&
              EVP_PKEY_derive(context, secret->data, &secret->size) > 0;
    EVP_PKEY_CTX_free(context);
    return ok;
}

static bool exchange_encaps(void *argument) {
    struct scheme *s = argument;
    EVP_PKEY *key = NULL;
    bool ok = generate(s, &key, &s->made) && derive(key, s->peer, &s->message);
    EVP_PKEY_free(key);
    return ok;
}

static bool exchange_decaps(void *argument) {
    struct scheme *s = argument;
    EVP_PKEY *key = NULL;
    bool ok = decode(s, &key, &s->made) && derive(s->own, key, &s->taken);
    EVP_PKEY_free(key);
    return ok;
}

void evp_open_kem(struct scheme *scheme) {
    EVP_PKEY_CTX *context = scheme->generator = evp_context(&job.kem, EVP_PKEY_keygen_init);
    bool exchange = EVP_PKEY_CTX_is_a(context, "EC") || EVP_PKEY_CTX_is_a(context, "DH") ||
                    EVP_PKEY_CTX_is_a(context, "X25519") || EVP_PKEY_CTX_is_a(context, "X448");
    scheme->importer = evp_context(&job.kem, EVP_PKEY_paramgen_init);
    scheme->keygen = keygen;
    scheme->import = import;
    scheme->make = exchange ? exchange_encaps : encaps;
    scheme->take = exchange ? exchange_decaps : decaps;
    scheme->public_key = buffer_new(MAX_SHARE_BYTES);
    scheme->made = buffer_new(MAX_SHARE_BYTES);
}
