/* liboqs holds its portable code beside the optimised, and asks this function before it chooses.
 * Standing in for it both forces the portable code and shows which code ran. */
#include "job.h"
#include "step.h"

#include <dlfcn.h>
#include <oqs/oqs.h>
#include <stdio.h>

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
