/* A user's algorithm in the shape of liboqs's, which is the one that the provider and the bench
 * take. pqtls-compile defines API_PREFIX as the namespace of its api.h, and NIST_LEVEL. */
#ifndef PQTLS_ADAPTER_H
#define PQTLS_ADAPTER_H

#include <oqs/oqs.h>

#define JOINED(prefix, name) prefix##name
#define JOIN(prefix, name) JOINED(prefix, name)
#define API(name) JOIN(API_PREFIX, name)

/* support.c. A call between these two that takes too long ends the process. */
void watch_begin(void);
OQS_STATUS watch_end(int result);

#endif
