#ifndef PQTLS_SERVE_H
#define PQTLS_SERVE_H

#include "../modules/loader.h"

#include <netinet/in.h>

struct site {
    char address[INET_ADDRSTRLEN];
    uint16_t port;
    int listener;
    uintptr_t context;
};

/* Makes the handshake, answers one request and closes the socket. The connection's CPU time goes to
 * the file `meter` as one line, unless that is -1. Any failure goes to standard error. */
void serve(const struct module *module, const struct site *site, int socket, int client_port,
           int meter);

#endif
