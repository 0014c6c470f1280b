/*
 * SLH-DSA, which OpenSSL implements but does not offer to TLS.
 *
 * libssl takes a signature scheme only from the provider that it gets the key manager from. So this
 * one offers OpenSSL's own key managers again, and signing stays with OpenSSL. Of two key managers
 * with one name, only a property query chooses in a defined way: images/etc/openssl.cnf has it.
 */
#include "provider.h"

#include <openssl/provider.h>

const struct algorithm wrapped_algorithms[WRAPPED_COUNT] = {WRAPPED_ROWS};

/* The constructors must get the context of the provider that they belong to. */
#define CONSTRUCTORS(index)                                                                        \
    static void *new_##index(struct provider *provider) {                                          \
        void *theirs = OSSL_PROVIDER_get0_provider_ctx(provider->openssl);                         \
        return provider->wrappers[index].new_key(theirs);                                          \
    }                                                                                              \
    static void *generation_##index(struct provider *provider, int selection,                      \
                                    const OSSL_PARAM params[]) {                                   \
        void *theirs = OSSL_PROVIDER_get0_provider_ctx(provider->openssl);                         \
        return provider->wrappers[index].begin_generation(theirs, selection, params);              \
    }
EACH_WRAPPED(CONSTRUCTORS)

#define PAIR(index)                                                                                \
    {FUNCTION(KEYMGMT_NEW, new_##index), FUNCTION(KEYMGMT_GEN_INIT, generation_##index)},
static const struct constructors {
    OSSL_DISPATCH new_key, begin_generation;
} constructors[WRAPPED_COUNT] = {EACH_WRAPPED(PAIR)};

static bool wrap(struct wrapper *wrapper, const OSSL_DISPATCH *theirs,
                 const struct constructors *ours) {
    for (size_t i = 0; theirs[i].function_id != 0; i++) {
        if (i == MAX_KEY_FUNCTIONS)
            return false;
        wrapper->functions[i] = theirs[i];
        if (theirs[i].function_id == OSSL_FUNC_KEYMGMT_NEW) {
            wrapper->new_key = OSSL_FUNC_keymgmt_new(&theirs[i]);
            wrapper->functions[i] = ours->new_key;
        } else if (theirs[i].function_id == OSSL_FUNC_KEYMGMT_GEN_INIT) {
            wrapper->begin_generation = OSSL_FUNC_keymgmt_gen_init(&theirs[i]);
            wrapper->functions[i] = ours->begin_generation;
        }
    }
    return true;
}

static const OSSL_ALGORITHM *find(const OSSL_ALGORITHM *list, const char *first_name) {
    size_t size = strlen(first_name);
    for (; list != NULL && list->algorithm_names != NULL; list++)
        if (strncmp(list->algorithm_names, first_name, size) == 0 &&
            list->algorithm_names[size] == ':')
            return list;
    return NULL;
}

bool wrap_key_managers(struct provider *provider) {
    for (int i = 0; i < WRAPPED_COUNT; i++) {
        if (provider->openssl == NULL)
            provider->openssl = OSSL_PROVIDER_load(provider->context, "default");
        if (provider->openssl == NULL)
            return false;
        int no_cache = 0;
        const char *key_type = wrapped_algorithms[i].key_type;
        const OSSL_ALGORITHM *theirs = find(
            OSSL_PROVIDER_query_operation(provider->openssl, OSSL_OP_KEYMGMT, &no_cache), key_type);
        struct wrapper *wrapper = &provider->wrappers[i];
        if (theirs == NULL || !wrap(wrapper, theirs->implementation, &constructors[i]))
            return FAIL(PROV_R_NOT_SUPPORTED, "cannot wrap this OpenSSL's %s", key_type);
        provider->key_managers[ALGORITHM_COUNT + i] = (OSSL_ALGORITHM){
            theirs->algorithm_names, PROPERTIES ",pqtls.wrapped=yes", wrapper->functions, NULL};
    }
    return true;
}
