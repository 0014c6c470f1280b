/* pqtls-offers MODULE: loads a provider beside OpenSSL's own, and lists what TLS can then use.
 *
 * Prints tab-separated lines: `provider ID NAME VERSION BUILD`, and `kem|sig NAME CODE_POINT ID`,
 * where ID is the provider whose key manager OpenSSL picks. If the module does not load, it gives
 * the loader's reason. */
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/provider.h>
#include <stdio.h>

struct capability {
    const char *id, *kind, *name_key, *code_point_key, *algorithm_key;
};

static const struct capability CAPABILITIES[] = {
    {"TLS-GROUP", "kem", OSSL_CAPABILITY_TLS_GROUP_NAME, OSSL_CAPABILITY_TLS_GROUP_ID,
     OSSL_CAPABILITY_TLS_GROUP_ALG},
    {"TLS-SIGALG", "sig", OSSL_CAPABILITY_TLS_SIGALG_IANA_NAME,
     OSSL_CAPABILITY_TLS_SIGALG_CODE_POINT, OSSL_CAPABILITY_TLS_SIGALG_NAME},
};

static const char *text_of(const OSSL_PARAM *params, const char *key) {
    const char *text = NULL;
    return OSSL_PARAM_get_utf8_string_ptr(OSSL_PARAM_locate_const(params, key), &text) ? text : "";
}

static int print_offer(const OSSL_PARAM *params, void *argument) {
    const struct capability *capability = argument;
    unsigned int code_point = 0;
    if (!OSSL_PARAM_get_uint(OSSL_PARAM_locate_const(params, capability->code_point_key),
                             &code_point)) {
        return 0;
    }
    /* libssl, too, passes over an algorithm that has no key manager. */
    EVP_KEYMGMT *keys = EVP_KEYMGMT_fetch(NULL, text_of(params, capability->algorithm_key), NULL);
    if (keys) {
        (void)printf("%s\t%s\t%u\t%s\n", capability->kind, text_of(params, capability->name_key),
                     code_point, OSSL_PROVIDER_get0_name(EVP_KEYMGMT_get0_provider(keys)));
    }
    EVP_KEYMGMT_free(keys);
    return 1;
}

static void print_provider(const OSSL_PROVIDER *provider) {
    char *name = "";
    char *version = "";
    char *build = "";
    OSSL_PARAM params[] = {OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_NAME, (void *)&name, 0),
                           OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_VERSION, (void *)&version, 0),
                           OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_BUILDINFO, (void *)&build, 0),
                           OSSL_PARAM_END};
    /* A provider need not name itself, nor have either capability. */
    (void)OSSL_PROVIDER_get_params(provider, params);
    (void)printf("provider\t%s\t%s\t%s\t%s\n", OSSL_PROVIDER_get0_name(provider), name, version,
                 build);
    for (size_t i = 0; i < sizeof CAPABILITIES / sizeof *CAPABILITIES; i++) {
        struct capability capability = CAPABILITIES[i];
        (void)OSSL_PROVIDER_get_capabilities(provider, capability.id, print_offer, &capability);
    }
}

static void print_reasons(void) {
    const char *detail = NULL;
    unsigned long code = 0;
    while ((code = ERR_get_error_all(NULL, NULL, NULL, &detail, NULL)) != 0) {
        const char *reason = ERR_reason_error_string(code);
        (void)fprintf(stderr, "%s: %s\n", reason ? reason : "error", detail);
    }
}

int main(int argc, char **argv) {
    if (argc != 2 || !OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL)) {
        (void)fputs("usage: pqtls-offers MODULE\n", stderr);
        return 2;
    }
    OSSL_PROVIDER *own = OSSL_PROVIDER_load(NULL, "default");
    OSSL_PROVIDER *slot = own ? OSSL_PROVIDER_load(NULL, argv[1]) : NULL;
    int status = slot ? 0 : 1;
    if (slot) {
        print_provider(own);
        print_provider(slot);
        (void)OSSL_PROVIDER_unload(slot);
    } else {
        print_reasons();
    }
    if (own) {
        (void)OSSL_PROVIDER_unload(own);
    }
    return status;
}
