#include "threads.h"

#include <err.h>
#include <stdlib.h>

/* SPHINCS+, MAYO, CROSS and UOV keep megabytes on the stack. */
enum { STACK_BYTES = 16 << 20 };

void must(int status) {
    if (status != 0) {
        abort();
    }
}

bool start_thread(pthread_t *thread, void *(*work)(void *), void *argument) {
    pthread_attr_t attributes;
    must(pthread_attr_init(&attributes));
    bool started = pthread_attr_setstacksize(&attributes, STACK_BYTES) == 0 &&
                   pthread_create(thread, &attributes, work, argument) == 0;
    must(pthread_attr_destroy(&attributes));
    if (!started) {
        warnx("cannot start a thread");
    }
    return started;
}
