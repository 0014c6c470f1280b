#ifndef PQTLS_THREADS_H
#define PQTLS_THREADS_H

#include <pthread.h>
#include <stdbool.h>

void must(int status); /* Of a pthread call that cannot fail. */
/* With a stack that is large enough for any algorithm. */
bool start_thread(pthread_t *thread, void *(*work)(void *), void *argument);

#endif
