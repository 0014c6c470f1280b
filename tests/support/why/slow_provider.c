/* The bundled provider, with 20 ms more in one step of every KEM. Build it with -DSLOW_SERVER for
 * encapsulation, which only a server does, or with -DSLOW_CLIENT for decapsulation. */
#include <dlfcn.h>
#include <openssl/core.h>
#include <openssl/core_dispatch.h>
#include <stddef.h>
#include <time.h>

#define BUNDLED "/usr/local/lib/pqtls/bundled.so"
#define DELAY_NS 20000000L
#define MAX_FUNCTIONS 32
#define MAX_KEMS 256

typedef void (*function)(void);

static OSSL_FUNC_provider_query_operation_fn *real_query;
static function real_step;

static long cpu_ns(void) {
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (now.tv_sec * 1000000000L) + now.tv_nsec;
}

static void burn(void) {
    long end_ns = cpu_ns() + DELAY_NS;
    while (cpu_ns() < end_ns) {
    }
}

/* An end's part is limited by its CPU time, so burning that leaves a busy host out of it. A call
 * with no output buffer only asks for a size. */
#ifdef SLOW_CLIENT
#define STEP OSSL_FUNC_KEM_DECAPSULATE
static int slow_step(void *context, unsigned char *out, size_t *size, const unsigned char *in,
                     size_t in_size) {
    if (out != NULL) {
        burn();
    }
    return ((OSSL_FUNC_kem_decapsulate_fn *)real_step)(context, out, size, in, in_size);
}
#else
#define STEP OSSL_FUNC_KEM_ENCAPSULATE
static int slow_step(void *context, unsigned char *out, size_t *size, unsigned char *secret,
                     size_t *secret_size) {
    if (out != NULL) {
        burn();
    }
    return ((OSSL_FUNC_kem_encapsulate_fn *)real_step)(context, out, size, secret, secret_size);
}
#endif

/* Copies a table with one function replaced, and returns the one that it had. */
static function replace(OSSL_DISPATCH *copy, const OSSL_DISPATCH *table, int id, function own) {
    function replaced = NULL;
    for (size_t i = 0; i < MAX_FUNCTIONS - 1 && table[i].function_id != 0; i++) {
        copy[i] = table[i];
        if (table[i].function_id == id) {
            replaced = table[i].function;
            copy[i].function = own;
        }
    }
    return replaced;
}

static const OSSL_ALGORITHM *query(void *provider, int operation, int *no_cache) {
    static OSSL_ALGORITHM kems[MAX_KEMS];
    static OSSL_DISPATCH functions[MAX_KEMS][MAX_FUNCTIONS];
    const OSSL_ALGORITHM *real = real_query(provider, operation, no_cache);
    if (operation != OSSL_OP_KEM) {
        return real;
    }
    /* The bundled provider's KEMs all share their functions. */
    for (size_t i = 0; i < MAX_KEMS - 1 && real[i].algorithm_names != NULL; i++) {
        real_step = replace(functions[i], real[i].implementation, STEP, (function)slow_step);
        kems[i] = real[i];
        kems[i].implementation = functions[i];
    }
    return kems;
}

int OSSL_provider_init(const OSSL_CORE_HANDLE *core, const OSSL_DISPATCH *in,
                       const OSSL_DISPATCH **out, void **provider) {
    static OSSL_DISPATCH functions[MAX_FUNCTIONS];
    void *module = dlopen(BUNDLED, RTLD_NOW | RTLD_LOCAL);
    if (module == NULL) {
        return 0;
    }
    OSSL_provider_init_fn *init = (OSSL_provider_init_fn *)dlsym(module, "OSSL_provider_init");
    if (init == NULL || !init(core, in, out, provider)) {
        return 0;
    }
    real_query = (OSSL_FUNC_provider_query_operation_fn *)replace(
        functions, *out, OSSL_FUNC_PROVIDER_QUERY_OPERATION, (function)query);
    *out = functions;
    return 1;
}
