/* A provider that shares no code with the bundled one. It declares one insecure KEM under several
 * names, and -DMOVED gives the first of them another code point. */
#include <openssl/core_dispatch.h>
#include <openssl/core_names.h>
#include <openssl/params.h>
#include <openssl/prov_ssl.h>
#include <openssl/rand.h>
#include <stdlib.h>
#include <string.h>

#define FUNCTION(id, function) {OSSL_FUNC_##id, (void (*)(void))(function)}
#define TEXT(key, text) OSSL_PARAM_utf8_string(key, (char *)(text), strlen(text))

enum { KEY_BYTES = 77, CIPHERTEXT_BYTES = 55, SECRET_BYTES = 32 };

static const struct {
    const char *name;
    unsigned code_point;
} GROUPS[] = {
#ifdef MOVED
    {"Perch-1.5", 0xfe72},
#else
    {"Perch-1.5", 0xfe71},
#endif
    {"x25519_hqc3", 0xfe73}, /* A hybrid's name, whose half only the second table has. */
    {"kyber768", 0xfe74},    /* The table's name, with another number. */
    {"bream", 0xfe10},       /* The table's number for bikel1. */
    {"cuckoo", 0x001d},      /* The number of x25519. */
    {"a; b", 0xfe75},
};

static void *key_new(void) {
    return calloc(1, KEY_BYTES);
}

static void *generate(void) {
    unsigned char *key = key_new();
    if (key && RAND_bytes(key, KEY_BYTES) != 1) {
        abort();
    }
    return key;
}

static int yes(void) {
    return 1;
}

static const OSSL_PARAM *params_of_a_key(void) {
    static const OSSL_PARAM params[] = {
        OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, NULL, 0),
        OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, NULL, 0), OSSL_PARAM_END};
    return params;
}

static int key_get(void *key, OSSL_PARAM params[]) {
    OSSL_PARAM *share = OSSL_PARAM_locate(params, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY);
    return !share || OSSL_PARAM_set_octet_string(share, key, KEY_BYTES);
}

static int key_set(void *key, const OSSL_PARAM params[]) {
    const OSSL_PARAM *share = OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY);
    return !share || OSSL_PARAM_get_octet_string(share, &key, KEY_BYTES, NULL);
}

static int begin(void *context, void *key) {
    memcpy(context, key, KEY_BYTES);
    return 1;
}

static int decapsulate(const unsigned char *key, unsigned char *secret, size_t *secret_bytes,
                       const unsigned char *ciphertext) {
    *secret_bytes = SECRET_BYTES;
    for (size_t i = 0; secret && i < SECRET_BYTES; i++) {
        secret[i] = key[i] ^ ciphertext[i];
    }
    return 1;
}

static int encapsulate(const unsigned char *key, unsigned char *ciphertext, size_t *size,
                       unsigned char *secret, size_t *secret_bytes) {
    *size = CIPHERTEXT_BYTES;
    *secret_bytes = SECRET_BYTES;
    return !ciphertext || (RAND_bytes(ciphertext, CIPHERTEXT_BYTES) == 1 &&
                           decapsulate(key, secret, secret_bytes, ciphertext));
}

static const OSSL_DISPATCH KEYS[] = {FUNCTION(KEYMGMT_NEW, key_new),
                                     FUNCTION(KEYMGMT_FREE, free),
                                     FUNCTION(KEYMGMT_HAS, yes),
                                     FUNCTION(KEYMGMT_GEN_INIT, key_new),
                                     FUNCTION(KEYMGMT_GEN_SET_PARAMS, yes),
                                     FUNCTION(KEYMGMT_GEN_SETTABLE_PARAMS, params_of_a_key),
                                     FUNCTION(KEYMGMT_GEN, generate),
                                     FUNCTION(KEYMGMT_GEN_CLEANUP, free),
                                     FUNCTION(KEYMGMT_GET_PARAMS, key_get),
                                     FUNCTION(KEYMGMT_GETTABLE_PARAMS, params_of_a_key),
                                     FUNCTION(KEYMGMT_SET_PARAMS, key_set),
                                     FUNCTION(KEYMGMT_SETTABLE_PARAMS, params_of_a_key),
                                     OSSL_DISPATCH_END};
static const OSSL_DISPATCH KEM[] = {FUNCTION(KEM_NEWCTX, key_new),
                                    FUNCTION(KEM_FREECTX, free),
                                    FUNCTION(KEM_ENCAPSULATE_INIT, begin),
                                    FUNCTION(KEM_ENCAPSULATE, encapsulate),
                                    FUNCTION(KEM_DECAPSULATE_INIT, begin),
                                    FUNCTION(KEM_DECAPSULATE, decapsulate),
                                    OSSL_DISPATCH_END};

static const OSSL_ALGORITHM *query([[maybe_unused]] void *provider, int operation, int *no_cache) {
    static const OSSL_ALGORITHM keys[] = {{"TINY", "provider=tiny", KEYS, NULL}, {0}};
    static const OSSL_ALGORITHM kems[] = {{"TINY", "provider=tiny", KEM, NULL}, {0}};
    *no_cache = 0;
    return operation == OSSL_OP_KEYMGMT ? keys : operation == OSSL_OP_KEM ? kems : NULL;
}

static int capabilities([[maybe_unused]] void *provider, const char *capability,
                        OSSL_CALLBACK *callback, void *argument) {
    unsigned bits = 128;
    unsigned is_kem = 1;
    int tls = TLS1_3_VERSION;
    int no_dtls = -1;
    for (size_t i = 0; !strcmp(capability, "TLS-GROUP") && i < sizeof GROUPS / sizeof *GROUPS;
         i++) {
        unsigned code_point = GROUPS[i].code_point;
        const OSSL_PARAM group[] = {TEXT(OSSL_CAPABILITY_TLS_GROUP_NAME, GROUPS[i].name),
                                    TEXT(OSSL_CAPABILITY_TLS_GROUP_NAME_INTERNAL, GROUPS[i].name),
                                    TEXT(OSSL_CAPABILITY_TLS_GROUP_ALG, "TINY"),
                                    OSSL_PARAM_uint(OSSL_CAPABILITY_TLS_GROUP_ID, &code_point),
                                    OSSL_PARAM_uint(OSSL_CAPABILITY_TLS_GROUP_SECURITY_BITS, &bits),
                                    OSSL_PARAM_uint(OSSL_CAPABILITY_TLS_GROUP_IS_KEM, &is_kem),
                                    OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_MIN_TLS, &tls),
                                    OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_MAX_TLS, &tls),
                                    OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_MIN_DTLS, &no_dtls),
                                    OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_MAX_DTLS, &no_dtls),
                                    OSSL_PARAM_END};
        if (!callback(group, argument)) {
            return 0;
        }
    }
    return 1;
}

static int describe([[maybe_unused]] void *provider, OSSL_PARAM params[]) {
    OSSL_PARAM *name = OSSL_PARAM_locate(params, OSSL_PROV_PARAM_NAME);
    OSSL_PARAM *version = OSSL_PARAM_locate(params, OSSL_PROV_PARAM_VERSION);
    return (!name || OSSL_PARAM_set_utf8_ptr(name, "Tiny")) &&
           (!version || OSSL_PARAM_set_utf8_ptr(version, "4.2"));
}

int OSSL_provider_init([[maybe_unused]] const OSSL_CORE_HANDLE *handle,
                       [[maybe_unused]] const OSSL_DISPATCH *in, const OSSL_DISPATCH **out,
                       void **provider) {
    static const OSSL_DISPATCH functions[] = {FUNCTION(PROVIDER_QUERY_OPERATION, query),
                                              FUNCTION(PROVIDER_GET_CAPABILITIES, capabilities),
                                              FUNCTION(PROVIDER_GET_PARAMS, describe),
                                              OSSL_DISPATCH_END};
    *out = functions;
    *provider = NULL;
    return 1;
}
