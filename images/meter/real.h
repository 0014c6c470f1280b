#ifndef PQTLS_REAL_H
#define PQTLS_REAL_H

#include <dlfcn.h>

/* In a preloaded library: the function that `name` would be without it. */
#define REAL(name)                                                                                 \
    ({                                                                                             \
        static __typeof__(name) *real;                                                             \
        real ? real : (real = (__typeof__(name) *)dlsym(RTLD_NEXT, #name));                        \
    })

#endif
