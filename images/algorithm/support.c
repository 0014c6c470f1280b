/* What a user's algorithm and the provider need, in a module that has no liboqs. */
#include "adapter.h"

#include <openssl/rand.h>
#include <stdlib.h>
#include <sys/time.h>

/* PQClean's name for it. The linker also sends every call of `randombytes` here, since the one in
 * NIST's rng.c gives the same bytes in every process until a test program seeds it. */
int PQCLEAN_randombytes(uint8_t *out, size_t size) {
    if (RAND_bytes_ex(NULL, out, size, 0) != 1) {
        abort(); /* Submissions do not look at the result. */
    }
    return 0;
}

/* One nginx worker serves every cell, so a call that never returned would stall them all. After
 * PQTLS_LIMIT_S of CPU time, SIGVTALRM ends the process instead, and it is started again. */
static struct itimerval limit;

void OQS_init(void) {
    const char *seconds = getenv("PQTLS_LIMIT_S");
    limit.it_value.tv_sec = seconds ? strtol(seconds, NULL, 10) : 0;
}

void watch_begin(void) {
    if (limit.it_value.tv_sec) {
        (void)setitimer(ITIMER_VIRTUAL, &limit, NULL);
    }
}

OQS_STATUS watch_end(int result) {
    static const struct itimerval off;
    if (limit.it_value.tv_sec) {
        (void)setitimer(ITIMER_VIRTUAL, &off, NULL);
    }
    return result == 0 ? OQS_SUCCESS : OQS_ERROR;
}

void OQS_KEM_free([[maybe_unused]] OQS_KEM *kem) {}

void OQS_SIG_free([[maybe_unused]] OQS_SIG *sig) {}
