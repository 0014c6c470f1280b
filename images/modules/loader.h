#ifndef PQTLS_LOADER_H
#define PQTLS_LOADER_H

#include "module.h"

struct module {
    __typeof__(module_context) *context;
    __typeof__(module_has_ticket) *has_ticket;
    __typeof__(module_forget_ticket) *forget_ticket;
    __typeof__(module_warm_thread) *warm_thread;
    __typeof__(module_handshake) *handshake;
    __typeof__(module_read) *read;
    __typeof__(module_write) *write;
    __typeof__(module_close) *close;
};

/* It is never unloaded, which Go's runtime would not survive. If it fails, `error` says why. */
bool module_load(const char *path, struct module *module, char *error);

#endif
