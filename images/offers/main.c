/* pqtls-offers                  lists what TLS can use, with the providers of OPENSSL_CONF
 * pqtls-offers KIND NAME MS     tries one of them for about that long, and reports on descriptor 3
 *
 * The list has tab-separated lines: `provider ID NAME VERSION BUILD`, and after each of those
 * `kem|sig NAME CODE_POINT KEY_TYPE OID`. If the module in the slot does not load, it gives the
 * loader's reason. */
#include "offer.h"

#include <ctype.h>
#include <fcntl.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/prov_ssl.h>
#include <openssl/provider.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { REPORT_DESCRIPTOR = 3 };

static struct {
    const char *kind, *name;
    long for_ms;
    FILE *report;
    int heard, unheard; /* Descriptors. A module may print while it loads, but not in its trial. */
    bool done;
} wanted;

static void print_to(int descriptor) {
    (void)fflush(NULL);
    (void)dup2(descriptor, STDOUT_FILENO);
    (void)dup2(descriptor, STDERR_FILENO);
}

/* A module's own output may lack its last newline, and its texts may hold tabs. */
static void print_line(const char *const *fields) {
    for (const char *const *field = fields; *field; field++) {
        (void)putchar(field == fields ? '\n' : '\t');
        for (const char *c = *field; *c; c++) {
            (void)putchar(iscntrl((unsigned char)*c) ? ' ' : *c);
        }
    }
    (void)putchar('\n');
    (void)fflush(stdout);
}

static const char *text_of(const OSSL_PARAM *params, const char *key, const char *otherwise) {
    const char *text = NULL;
    bool has = OSSL_PARAM_get_utf8_string_ptr(OSSL_PARAM_locate_const(params, key), &text);
    return has && text ? text : otherwise;
}

static int number_of(const OSSL_PARAM *params, const char *key) {
    int number = 0;
    return OSSL_PARAM_get_int(OSSL_PARAM_locate_const(params, key), &number) ? number : 0;
}

/* A limit of 0 is none, and -1 rules TLS out. */
static bool allows_tls13(const OSSL_PARAM *params) {
    int least = number_of(params, OSSL_CAPABILITY_TLS_GROUP_MIN_TLS);
    int most = number_of(params, OSSL_CAPABILITY_TLS_GROUP_MAX_TLS);
    return least >= 0 && least <= TLS1_3_VERSION && (most == 0 || most >= TLS1_3_VERSION);
}

static int take(const struct offer *offer, const OSSL_PARAM *params, OSSL_PROVIDER *provider) {
    /* libssl, too, passes over an algorithm whose key manager is not its provider's. */
    EVP_KEYMGMT *keys = EVP_KEYMGMT_fetch(NULL, offer->key_type, NULL);
    bool usable = keys && EVP_KEYMGMT_get0_provider(keys) == provider && allows_tls13(params);
    EVP_KEYMGMT_free(keys);
    if (usable && !wanted.name) {
        char number[sizeof "4294967295"];
        (void)snprintf(number, sizeof number, "%u", offer->code_point);
        print_line(
            (const char *[]){offer->kind, offer->name, number, offer->key_type, offer->oid, NULL});
    } else if (usable && !wanted.done && strcmp(offer->kind, wanted.kind) == 0 &&
               OPENSSL_strcasecmp(offer->name, wanted.name) == 0) {
        wanted.done = true;
        print_to(wanted.heard);
        try_out(offer, wanted.report, wanted.for_ms);
        print_to(wanted.unheard);
    }
    return 1;
}

static int take_group(const OSSL_PARAM *params, void *provider) {
    const struct offer offer = {
        .kind = "kem",
        .name = text_of(params, OSSL_CAPABILITY_TLS_GROUP_NAME, ""),
        .key_type = text_of(params, OSSL_CAPABILITY_TLS_GROUP_ALG, ""),
        .group = text_of(params, OSSL_CAPABILITY_TLS_GROUP_NAME_INTERNAL, ""),
        .oid = "",
        .digest = "",
        .code_point = (unsigned)number_of(params, OSSL_CAPABILITY_TLS_GROUP_ID),
        .is_kem = (unsigned)number_of(params, OSSL_CAPABILITY_TLS_GROUP_IS_KEM)};
    return take(&offer, params, provider);
}

/* provider-base(7) says which of the names stands for the key's type. */
static int take_signature(const OSSL_PARAM *params, void *provider) {
    const char *whole = text_of(params, OSSL_CAPABILITY_TLS_SIGALG_NAME, "");
    const char *signer = text_of(params, OSSL_CAPABILITY_TLS_SIGALG_SIG_NAME, whole);
    const char *oid = text_of(params, OSSL_CAPABILITY_TLS_SIGALG_OID, "");
    const struct offer offer = {
        .kind = "sig",
        .name = text_of(params, OSSL_CAPABILITY_TLS_SIGALG_IANA_NAME, ""),
        .key_type = text_of(params, OSSL_CAPABILITY_TLS_SIGALG_KEYTYPE, signer),
        .group = "",
        .oid = text_of(params, OSSL_CAPABILITY_TLS_SIGALG_KEYTYPE_OID, oid),
        .digest = text_of(params, OSSL_CAPABILITY_TLS_SIGALG_HASH_NAME, ""),
        .code_point = (unsigned)number_of(params, OSSL_CAPABILITY_TLS_SIGALG_CODE_POINT)};
    return take(&offer, params, provider);
}

static int visit(OSSL_PROVIDER *provider, [[maybe_unused]] void *argument) {
    char *name = "";
    char *version = "";
    char *build = "";
    OSSL_PARAM params[] = {OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_NAME, (void *)&name, 0),
                           OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_VERSION, (void *)&version, 0),
                           OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_BUILDINFO, (void *)&build, 0),
                           OSSL_PARAM_END};
    /* A provider need not name itself, nor have either capability. */
    (void)OSSL_PROVIDER_get_params(provider, params);
    if (!wanted.name) {
        print_line((const char *[]){"provider", OSSL_PROVIDER_get0_name(provider), name ? name : "",
                                    version ? version : "", build ? build : "", NULL});
    }
    (void)OSSL_PROVIDER_get_capabilities(provider, "TLS-GROUP", take_group, provider);
    (void)OSSL_PROVIDER_get_capabilities(provider, "TLS-SIGALG", take_signature, provider);
    return 1;
}

/* The configuration passes over a module that does not load, so this loads it again. */
static void say_why_the_slot_is_empty(void) {
    ERR_clear_error();
    (void)OSSL_PROVIDER_load(NULL, getenv("PQTLS_PROVIDER"));
    const char *detail = NULL;
    unsigned long code = 0;
    while ((code = ERR_get_error_all(NULL, NULL, NULL, &detail, NULL)) != 0) {
        const char *reason = ERR_reason_error_string(code);
        (void)fprintf(stderr, "%s: %s\n", reason ? reason : "error", detail);
    }
}

int main(int argc, char **argv) {
    if (argc == 4) {
        wanted.kind = argv[1];
        wanted.name = argv[2];
        wanted.for_ms = strtol(argv[3], NULL, 10);
        wanted.report = fdopen(REPORT_DESCRIPTOR, "w");
    }
    if ((argc != 1 && !wanted.report) || !getenv("PQTLS_PROVIDER")) {
        (void)fputs("usage: PQTLS_PROVIDER=MODULE pqtls-offers [KIND NAME MS 3>REPORT]\n", stderr);
        return 2;
    }
    if (wanted.name) {
        wanted.heard = dup(STDOUT_FILENO);
        wanted.unheard = open("/dev/null", O_WRONLY);
        if (wanted.heard < 0 || wanted.unheard < 0) {
            perror("pqtls-offers");
            return 1;
        }
        print_to(wanted.unheard);
    }
    (void)OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL);
    if (!OSSL_PROVIDER_available(NULL, "slot")) {
        say_why_the_slot_is_empty();
        return 1;
    }
    return OSSL_PROVIDER_do_all(NULL, visit, NULL) ? 0 : 1;
}
