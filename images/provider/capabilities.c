/* Tells libssl of the groups and signature schemes: "Capabilities" in provider-base(7). */
#include "provider.h"

#include <openssl/prov_ssl.h>

#define TEXT(key, text) OSSL_PARAM_utf8_string(key, (char *)(text), strlen(text))

static int announce(const struct algorithm *algorithm, OSSL_CALLBACK *callback, void *argument) {
    unsigned code_point = algorithm->code_point;
    unsigned bits = (unsigned)security_bits(algorithm);
    const char *key_type = algorithm->key_type != NULL ? algorithm->key_type : algorithm->name;
    unsigned is_kem = 1;
    int tls = TLS1_3_VERSION;
    int no_dtls = -1;
    const OSSL_PARAM group[] = {TEXT(OSSL_CAPABILITY_TLS_GROUP_NAME, algorithm->name),
                                TEXT(OSSL_CAPABILITY_TLS_GROUP_NAME_INTERNAL, algorithm->name),
                                TEXT(OSSL_CAPABILITY_TLS_GROUP_ALG, algorithm->name),
                                OSSL_PARAM_uint(OSSL_CAPABILITY_TLS_GROUP_ID, &code_point),
                                OSSL_PARAM_uint(OSSL_CAPABILITY_TLS_GROUP_SECURITY_BITS, &bits),
                                OSSL_PARAM_uint(OSSL_CAPABILITY_TLS_GROUP_IS_KEM, &is_kem),
                                OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_MIN_TLS, &tls),
                                OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_MAX_TLS, &tls),
                                OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_MIN_DTLS, &no_dtls),
                                OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_MAX_DTLS, &no_dtls),
                                OSSL_PARAM_END};
    if (algorithm->kem != NULL)
        return callback(group, argument);

    const OSSL_PARAM scheme[] = {
        TEXT(OSSL_CAPABILITY_TLS_SIGALG_NAME, key_type),
        TEXT(OSSL_CAPABILITY_TLS_SIGALG_IANA_NAME, algorithm->name),
        TEXT(OSSL_CAPABILITY_TLS_SIGALG_OID, algorithm->oid),
        OSSL_PARAM_uint(OSSL_CAPABILITY_TLS_SIGALG_CODE_POINT, &code_point),
        OSSL_PARAM_uint(OSSL_CAPABILITY_TLS_SIGALG_SECURITY_BITS, &bits),
        OSSL_PARAM_int(OSSL_CAPABILITY_TLS_SIGALG_MIN_TLS, &tls),
        OSSL_PARAM_int(OSSL_CAPABILITY_TLS_SIGALG_MAX_TLS, &tls),
        OSSL_PARAM_END};
    return callback(scheme, argument);
}

int get_capabilities(void *provider, const char *capability, OSSL_CALLBACK *callback,
                     void *argument) {
    bool groups = OPENSSL_strcasecmp(capability, "TLS-GROUP") == 0;
    if (!groups && OPENSSL_strcasecmp(capability, "TLS-SIGALG") != 0)
        return 0;
    for (size_t i = 0; i < ALGORITHM_COUNT; i++) {
        const struct algorithm *algorithm = algorithm_at(provider, i);
        if ((algorithm->kem != NULL) == groups && !announce(algorithm, callback, argument))
            return 0;
    }
    for (int i = 0; !groups && i < WRAPPED_COUNT; i++)
        if (!announce(&wrapped_algorithms[i], callback, argument))
            return 0;
    return 1;
}
