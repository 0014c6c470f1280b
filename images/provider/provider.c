/* The provider's entry point: provider-base(7). */
#include "provider.h"

#include <openssl/provider.h>

/* images/algorithm builds this provider around a user's sources, and gives it other names. */
#ifndef PROVIDER_NAME
#define PROVIDER_NAME "pqtls bundled provider"
#define PROVIDER_VERSION "1.1.0"
#define PROVIDER_BUILD "liboqs " OQS_VERSION_TEXT
#endif

static const struct algorithm table[ALGORITHM_COUNT] = {ALGORITHM_ROWS};

const struct algorithm *algorithm_at(void *provider, size_t index) {
    return &((struct provider *)provider)->algorithms[index];
}

int security_bits(const struct algorithm *algorithm) {
    return algorithm->nist_level < 3 ? 128 : algorithm->nist_level < 5 ? 192 : 256;
}

static bool load_from_liboqs(struct algorithm *algorithm) {
    if (algorithm->oid == NULL)
        algorithm->kem = OQS_KEM_new(algorithm->liboqs_name);
    else
        algorithm->sig = OQS_SIG_new(algorithm->liboqs_name);
    if (algorithm->kem != NULL) {
        algorithm->public_bytes = algorithm->kem->length_public_key;
        algorithm->secret_bytes = algorithm->kem->length_secret_key;
        algorithm->nist_level = algorithm->kem->claimed_nist_level;
    } else if (algorithm->sig != NULL) {
        algorithm->public_bytes = algorithm->sig->length_public_key;
        algorithm->secret_bytes = algorithm->sig->length_secret_key;
        algorithm->nist_level = algorithm->sig->claimed_nist_level;
    } else {
        return FAIL(PROV_R_NOT_SUPPORTED, "this liboqs has no %s, which algorithms.csv asks for",
                    algorithm->liboqs_name);
    }
    return true;
}

/* X.509 code finds a key type, and the lack of a separate digest, by the OID. */
static bool register_oid(const OSSL_CORE_HANDLE *core, const OSSL_DISPATCH *core_functions,
                         const struct algorithm *algorithm) {
    OSSL_FUNC_core_obj_create_fn *create = NULL;
    OSSL_FUNC_core_obj_add_sigid_fn *add_signature = NULL;
    for (const OSSL_DISPATCH *entry = core_functions; entry->function_id != 0; entry++) {
        if (entry->function_id == OSSL_FUNC_CORE_OBJ_CREATE)
            create = OSSL_FUNC_core_obj_create(entry);
        if (entry->function_id == OSSL_FUNC_CORE_OBJ_ADD_SIGID)
            add_signature = OSSL_FUNC_core_obj_add_sigid(entry);
    }
    if (create == NULL || add_signature == NULL ||
        !create(core, algorithm->oid, algorithm->name, algorithm->name) ||
        !add_signature(core, algorithm->name, "", algorithm->name))
        return FAIL(PROV_R_NOT_SUPPORTED, "cannot register %s as %s", algorithm->oid,
                    algorithm->name);
    return true;
}

static const OSSL_PARAM *gettable_params([[maybe_unused]] void *provider) {
    static const OSSL_PARAM params[] = {OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_NAME, NULL, 0),
                                        OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_VERSION, NULL, 0),
                                        OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_BUILDINFO, NULL, 0),
                                        OSSL_PARAM_int(OSSL_PROV_PARAM_STATUS, NULL),
                                        OSSL_PARAM_END};
    return params;
}

static bool answer(OSSL_PARAM params[], const char *name, const char *text) {
    OSSL_PARAM *param = OSSL_PARAM_locate(params, name);
    return param == NULL || OSSL_PARAM_set_utf8_ptr(param, text);
}

static int get_params([[maybe_unused]] void *provider, OSSL_PARAM params[]) {
    OSSL_PARAM *status = OSSL_PARAM_locate(params, OSSL_PROV_PARAM_STATUS);
    return answer(params, OSSL_PROV_PARAM_NAME, PROVIDER_NAME) &&
           answer(params, OSSL_PROV_PARAM_VERSION, PROVIDER_VERSION) &&
           answer(params, OSSL_PROV_PARAM_BUILDINFO, PROVIDER_BUILD) &&
           (status == NULL || OSSL_PARAM_set_int(status, 1));
}

static const OSSL_ALGORITHM *query_operation(struct provider *provider, int operation,
                                             int *no_cache) {
    *no_cache = 0;
    switch (operation) {
    case OSSL_OP_KEYMGMT:
        return provider->key_managers;
    case OSSL_OP_KEM:
        return kems;
    case OSSL_OP_SIGNATURE:
        return signatures;
    case OSSL_OP_ENCODER:
        return encoders;
    case OSSL_OP_DECODER:
        return decoders;
    default:
        return NULL;
    }
}

static void teardown(struct provider *provider) {
    for (size_t i = 0; i < ALGORITHM_COUNT; i++) {
        OQS_KEM_free(provider->algorithms[i].kem);
        OQS_SIG_free(provider->algorithms[i].sig);
    }
    if (provider->openssl != NULL)
        (void)OSSL_PROVIDER_unload(provider->openssl);
    OSSL_LIB_CTX_free(provider->context);
    OPENSSL_free(provider);
}

static const OSSL_DISPATCH functions[] = {FUNCTION(PROVIDER_GETTABLE_PARAMS, gettable_params),
                                          FUNCTION(PROVIDER_GET_PARAMS, get_params),
                                          FUNCTION(PROVIDER_QUERY_OPERATION, query_operation),
                                          FUNCTION(PROVIDER_GET_CAPABILITIES, get_capabilities),
                                          FUNCTION(PROVIDER_TEARDOWN, teardown),
                                          OSSL_DISPATCH_END};

__attribute__((visibility("default"))) int OSSL_provider_init(const OSSL_CORE_HANDLE *handle,
                                                              const OSSL_DISPATCH *in,
                                                              const OSSL_DISPATCH **out,
                                                              void **provctx) {
    struct provider *provider = OPENSSL_zalloc(sizeof *provider);
    if (provider == NULL)
        return 0;
    OQS_init();
    memcpy(provider->key_managers, key_managers, sizeof key_managers);
    provider->context = OSSL_LIB_CTX_new_from_dispatch(handle, in);
    bool ok = provider->context != NULL && wrap_key_managers(provider);
    for (size_t i = 0; ok && i < ALGORITHM_COUNT; i++) {
        struct algorithm *algorithm = &provider->algorithms[i];
        *algorithm = table[i];
        ok = load_from_liboqs(algorithm) &&
             (algorithm->oid == NULL || register_oid(handle, in, algorithm));
    }
    if (!ok) {
        teardown(provider);
        return 0;
    }
    *out = functions;
    *provctx = provider;
    return 1;
}
