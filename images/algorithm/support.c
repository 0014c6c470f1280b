/* What a user's algorithm and the provider need, in a module that has no liboqs. */
#include "adapter.h"

#include <openssl/rand.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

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
static struct itimerspec limit;
/* Each of the client's lanes is a thread, and must not stop the timer of another. */
static _Thread_local timer_t timer;
static _Thread_local bool has_timer;

void OQS_init(void) {
    const char *seconds = getenv("PQTLS_LIMIT_S");
    limit.it_value.tv_sec = seconds ? strtol(seconds, NULL, 10) : 0;
}

void watch_begin(void) {
    /* A timer that was made before a fork is gone. */
    if (limit.it_value.tv_sec && (!has_timer || timer_settime(timer, 0, &limit, NULL) != 0)) {
        struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGVTALRM};
        event._sigev_un._tid = gettid();
        has_timer = timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0 &&
                    timer_settime(timer, 0, &limit, NULL) == 0;
    }
}

OQS_STATUS watch_end(int result) {
    static const struct itimerspec off;
    if (has_timer) {
        (void)timer_settime(timer, 0, &off, NULL);
    }
    return result == 0 ? OQS_SUCCESS : OQS_ERROR;
}

void OQS_KEM_free([[maybe_unused]] OQS_KEM *kem) {}

void OQS_SIG_free([[maybe_unused]] OQS_SIG *sig) {}
