/* liboqs's KEMs and signatures, and which of its code they run. */
#include "scheme.h"
#include "step.h"

#include <dlfcn.h>
#include <stdio.h>

/* A user's module has its own constructors. */
static void *constructor(const char *algorithm, const char *name) {
    void *library = algorithm[0] == '/' ? dlopen(algorithm, RTLD_NOW) : dlopen(NULL, RTLD_NOW);
    void *function = library ? dlsym(library, name) : NULL;
    require(function, "the algorithm's module does not load");
    return function;
}

static bool kem_keygen(void *argument) {
    struct scheme *s = argument;
    return OQS_KEM_keypair(s->kem, s->public_key.data, s->secret_key.data) == OQS_SUCCESS;
}

static bool encaps(void *argument) {
    struct scheme *s = argument;
    return OQS_KEM_encaps(s->kem, s->made.data, s->message.data, s->public_key.data) == OQS_SUCCESS;
}

static bool decaps(void *argument) {
    struct scheme *s = argument;
    return OQS_KEM_decaps(s->kem, s->taken.data, s->made.data, s->secret_key.data) == OQS_SUCCESS;
}

void liboqs_open_kem(struct scheme *scheme) {
    OQS_KEM *(*new_kem)(const char *) = constructor(job.kem.liboqs, "OQS_KEM_new");
    OQS_KEM *kem = scheme->kem = new_kem(job.kem.liboqs);
    require(kem && kem->length_shared_secret <= MAX_SECRET_BYTES, "liboqs has no such KEM");
    scheme->keygen = kem_keygen;
    scheme->make = encaps;
    scheme->take = decaps;
    scheme->public_key = buffer_new(kem->length_public_key);
    scheme->secret_key = buffer_new(kem->length_secret_key);
    scheme->made = buffer_new(kem->length_ciphertext);
    scheme->message.size = scheme->taken.size = kem->length_shared_secret;
}

static bool sig_keygen(void *argument) {
    struct scheme *s = argument;
    return OQS_SIG_keypair(s->sig, s->public_key.data, s->secret_key.data) == OQS_SUCCESS;
}

static bool sign(void *argument) {
    struct scheme *s = argument;
    s->made.size = s->made.room;
    return OQS_SIG_sign(s->sig, s->made.data, &s->made.size, s->message.data, s->message.size,
                        s->secret_key.data) == OQS_SUCCESS;
}

static bool verify(void *argument) {
    struct scheme *s = argument;
    return OQS_SIG_verify(s->sig, s->message.data, s->message.size, s->made.data, s->made.size,
                          s->public_key.data) == OQS_SUCCESS;
}

void liboqs_open_sig(struct scheme *scheme) {
    OQS_SIG *(*new_sig)(const char *) = constructor(job.sig.liboqs, "OQS_SIG_new");
    OQS_SIG *sig = scheme->sig = new_sig(job.sig.liboqs);
    require(sig, "liboqs has no such signature");
    scheme->keygen = sig_keygen;
    scheme->make = sign;
    scheme->take = verify;
    scheme->public_key = buffer_new(sig->length_public_key);
    scheme->secret_key = buffer_new(sig->length_secret_key);
    scheme->made = buffer_new(sig->length_signature);
}

/* liboqs holds its portable code beside the optimised, and asks this function before it chooses.
 * Standing in for it both forces the portable code and shows which code ran. */

#define NAMED(name) [OQS_CPU_EXT_##name] = #name
static const char *const NAMES[OQS_CPU_EXT_COUNT] = {
    NAMED(ADX),  NAMED(AES),     NAMED(AVX),       NAMED(AVX2),       NAMED(AVX512),   NAMED(BMI1),
    NAMED(BMI2), NAMED(POPCNT),  NAMED(PCLMULQDQ), NAMED(VPCLMULQDQ), NAMED(SSE),      NAMED(SSE2),
    NAMED(SSE3), NAMED(ARM_AES), NAMED(ARM_SHA2),  NAMED(ARM_SHA3),   NAMED(ARM_NEON),
};

static bool granted[OQS_CPU_EXT_COUNT];
static long questions[OQS_CPU_EXT_COUNT];

int OQS_CPU_has_extension(OQS_CPU_EXT extension) {
    questions[extension]++;
    return granted[extension];
}

void extensions_find(void) {
    int (*real)(OQS_CPU_EXT) = (int (*)(OQS_CPU_EXT))dlsym(RTLD_NEXT, "OQS_CPU_has_extension");
    require(real, "liboqs does not choose its code at run time");
    for (int i = OQS_CPU_EXT_INIT + 1; i < OQS_CPU_EXT_COUNT; i++) {
        granted[i] = real((OQS_CPU_EXT)i) && !job.portable;
    }
}

void extensions_print(void) {
    const char *comma = "";
    (void)printf("\"extensions\":{");
    for (size_t i = 0; i < OQS_CPU_EXT_COUNT; i++) {
        if (questions[i] && NAMES[i]) {
            (void)printf("%s\"%s\":{\"asked\":%ld,\"granted\":%s}", comma, NAMES[i], questions[i],
                         granted[i] ? "true" : "false");
            comma = ",";
        }
    }
    (void)printf("},");
}
