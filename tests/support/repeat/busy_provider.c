/* The bundled provider, which also makes the server that loads it compute more. It hooks libssl and
 * not an algorithm, so it reaches OpenSSL's own algorithms too.
 *
 * -DMORE_PERCENT=20 adds that share to the CPU time of every step of every handshake.
 * -DMORE_US=1000 adds that much CPU time to the handshakes of mlkem768 with mldsa65 alone. */
#include <dlfcn.h>
#include <openssl/core.h>
#include <openssl/evp.h>
#include <openssl/ssl.h>
#include <strings.h>
#include <time.h>

#define BUNDLED "/usr/local/lib/pqtls/bundled.so"
#ifndef MORE_PERCENT
#define MORE_PERCENT 0
#endif
#ifndef MORE_US
#define MORE_US 0
#endif

typedef void (*info_callback)(const SSL *ssl, int where, int result);

static long cpu_ns(void) {
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (now.tv_sec * 1000000000L) + now.tv_nsec;
}

static void work(long for_ns) {
    long end_ns = cpu_ns() + for_ns;
    while (cpu_ns() < end_ns) {
    }
}

static int is_chosen(SSL *ssl) {
    const char *group = SSL_get0_group_name(ssl);
    return group != NULL && strcasecmp(group, "mlkem768") == 0 &&
           EVP_PKEY_is_a(SSL_get_privatekey(ssl), "ML-DSA-65");
}

static void after_step(const SSL *ssl, int where, int result) {
    static long step_start_ns; /* 0 while the server is outside libssl. */
    info_callback servers_own = SSL_CTX_get_info_callback(SSL_get_SSL_CTX(ssl));
    if (servers_own != NULL) {
        servers_own(ssl, where, result);
    }
    if (MORE_PERCENT > 0) {
        if (step_start_ns != 0) {
            work((cpu_ns() - step_start_ns) * MORE_PERCENT / 100);
        }
        step_start_ns = where == SSL_CB_ACCEPT_LOOP ? cpu_ns() : 0;
    }
    /* The ServerHello is still in the server's buffer, so the client can do nothing meanwhile. */
    if (MORE_US > 0 && where == SSL_CB_ACCEPT_LOOP && SSL_get_state(ssl) == TLS_ST_SW_SRVR_HELLO &&
        is_chosen((SSL *)ssl)) {
        work(MORE_US * 1000L);
    }
}

static void on_new_connection(void *ssl, void *data, CRYPTO_EX_DATA *all, int index, long number,
                              void *pointer) {
    (void)data, (void)all, (void)index, (void)number, (void)pointer;
    SSL_set_info_callback(ssl, after_step);
}

int OSSL_provider_init(const OSSL_CORE_HANDLE *core, const OSSL_DISPATCH *in,
                       const OSSL_DISPATCH **out, void **provider) {
    void *module = dlopen(BUNDLED, RTLD_NOW | RTLD_LOCAL);
    if (module == NULL || SSL_get_ex_new_index(0, NULL, on_new_connection, NULL, NULL) < 0) {
        return 0;
    }
    OSSL_provider_init_fn *init = (OSSL_provider_init_fn *)dlsym(module, "OSSL_provider_init");
    return init != NULL && init(core, in, out, provider);
}
