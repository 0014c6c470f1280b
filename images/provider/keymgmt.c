/* One key manager for each algorithm: provider-keymgmt(7). */
#include "provider.h"

struct generation {
    const struct algorithm *algorithm;
    int selection;
};

/* Each key type has one group. libssl names it all the same, or passes an empty name. */
static int generation_set_params(struct generation *generation, const OSSL_PARAM params[]) {
    const OSSL_PARAM *param = OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_GROUP_NAME);
    const char *name = generation->algorithm->name;
    const char *group = name;
    if (param != NULL && !OSSL_PARAM_get_utf8_string_ptr(param, &group))
        return 0;
    return group[0] == '\0' || OPENSSL_strcasecmp(group, name) == 0 ||
           FAIL(PROV_R_NOT_SUPPORTED, "%s has no group %s", name, group);
}

static const OSSL_PARAM *generation_settable_params([[maybe_unused]] void *generation,
                                                    [[maybe_unused]] void *provider) {
    static const OSSL_PARAM params[] = {OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, NULL, 0),
                                        OSSL_PARAM_END};
    return params;
}

static void *generation_new(const struct algorithm *algorithm, int selection,
                            const OSSL_PARAM params[]) {
    struct generation generation = {algorithm, selection};
    if (!generation_set_params(&generation, params))
        return NULL;
    return OPENSSL_memdup(&generation, sizeof generation);
}

static void generation_free(void *generation) {
    OPENSSL_free(generation);
}

/* Asked for parameters alone, this gives an empty key. */
static void *generate(const struct generation *generation, [[maybe_unused]] OSSL_CALLBACK *progress,
                      [[maybe_unused]] void *argument) {
    struct key *key = key_new(generation->algorithm);
    if (key != NULL && (generation->selection & OSSL_KEYMGMT_SELECT_KEYPAIR) &&
        !key_generate(key)) {
        key_free(key);
        return NULL;
    }
    return key;
}

/* Takes over the key that decoder.c has made. */
static void *load(struct key **reference, size_t size) {
    if (size != sizeof(struct key *))
        return NULL;
    struct key *key = *reference;
    *reference = NULL;
    return key;
}

static int has(const struct key *key, int selection) {
    return key_has(key, selection);
}

static int match(const struct key *one, const struct key *other, int selection) {
    if (one->algorithm != other->algorithm)
        return 0;
    if (!(selection & OSSL_KEYMGMT_SELECT_KEYPAIR))
        return 1;
    return one->public != NULL && one->encoded_bytes == other->encoded_bytes &&
           memcmp(one->encoded, other->encoded, one->encoded_bytes) == 0;
}

/* A KEM's pair can only have been generated here; a signature's may come from a file. */
static int validate(const struct key *key, int selection, [[maybe_unused]] int check_type) {
    if (!key_has(key, selection))
        return 0;
    return key->algorithm->kem != NULL || !(selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) ||
           signature_check_pair(key);
}

#define KEY_MANAGER(index, names)                                                                  \
    static void *new_##index(void *provider) {                                                     \
        return key_new(algorithm_at(provider, index));                                             \
    }                                                                                              \
    static void *generation_##index(void *provider, int selection, const OSSL_PARAM params[]) {    \
        return generation_new(algorithm_at(provider, index), selection, params);                   \
    }                                                                                              \
    static const OSSL_DISPATCH functions_##index[] = {                                             \
        FUNCTION(KEYMGMT_NEW, new_##index),                                                        \
        FUNCTION(KEYMGMT_FREE, key_free),                                                          \
        FUNCTION(KEYMGMT_GEN_INIT, generation_##index),                                            \
        FUNCTION(KEYMGMT_GEN_SET_PARAMS, generation_set_params),                                   \
        FUNCTION(KEYMGMT_GEN_SETTABLE_PARAMS, generation_settable_params),                         \
        FUNCTION(KEYMGMT_GEN, generate),                                                           \
        FUNCTION(KEYMGMT_GEN_CLEANUP, generation_free),                                            \
        FUNCTION(KEYMGMT_LOAD, load),                                                              \
        FUNCTION(KEYMGMT_HAS, has),                                                                \
        FUNCTION(KEYMGMT_MATCH, match),                                                            \
        FUNCTION(KEYMGMT_VALIDATE, validate),                                                      \
        FUNCTION(KEYMGMT_IMPORT, key_import),                                                      \
        FUNCTION(KEYMGMT_IMPORT_TYPES, key_exchanged_params),                                      \
        FUNCTION(KEYMGMT_EXPORT, key_export),                                                      \
        FUNCTION(KEYMGMT_EXPORT_TYPES, key_exchanged_params),                                      \
        FUNCTION(KEYMGMT_GET_PARAMS, key_get_params),                                              \
        FUNCTION(KEYMGMT_GETTABLE_PARAMS, key_gettable_params),                                    \
        FUNCTION(KEYMGMT_SET_PARAMS, key_set_params),                                              \
        FUNCTION(KEYMGMT_SETTABLE_PARAMS, key_settable_params),                                    \
        OSSL_DISPATCH_END};
EACH_KEM(KEY_MANAGER)
EACH_SIG(KEY_MANAGER)

#define ENTRY(index, names) {names, PROPERTIES, functions_##index, NULL},
const OSSL_ALGORITHM key_managers[ALGORITHM_COUNT] = {EACH_KEM(ENTRY) EACH_SIG(ENTRY)};
