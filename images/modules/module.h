/* What a module gives: a TLS library other than libssl, as client and as server.
 *
 * pqtls-client and pqtls-server own the socket, the clocks and the HTTP exchange, so that only the
 * library differs between two cells. images/rustls/lib.rs repeats these types. */
#ifndef PQTLS_MODULE_H
#define PQTLS_MODULE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MODULE_ERROR_BYTES = 256 };

/* A choice that is 0 is left as the library ships. */
struct module_config {
    bool server;
    bool resumes; /* A client's. */
    uint16_t group;
    uint16_t first_group; /* A client's, whose key share the server will refuse. */
    uint16_t suite;
    uint16_t scheme;       /* With which this end signs. */
    uint8_t tickets;       /* That a server issues. A client that does not resume drops them. */
    const char *roots;     /* A PEM file, or NULL if the peer shows no certificate. */
    const char *identity;  /* A PEM file with this end's certificates and key, or NULL. */
    const char *host_name; /* A client's, as are the rest. */
    void (*log_key)(void *key_log, const char *line);
    void *key_log;
};

/* Both calls block. They return how many bytes they moved, 0 at the stream's end, or -1. */
struct module_socket {
    long (*read)(struct module_socket *socket, void *bytes, size_t size);
    long (*write)(struct module_socket *socket, const void *bytes, size_t size);
};

/* A call that fails returns 0 or less, with the library's words in `error`. A context lasts as
 * long as the process, and several threads may use it at once. */
uintptr_t module_context(struct module_config *config, char *error);
/* Whether a client's next handshake will offer a ticket. */
bool module_has_ticket(uintptr_t context);
void module_forget_ticket(uintptr_t context);
/* Pays what the library costs a thread once, so that no handshake does. */
void module_warm_thread(void);
/* Returns the session. The client's keys are made here, after TCP has connected. */
uintptr_t module_handshake(uintptr_t context, struct module_socket *socket, char *error);
long module_read(uintptr_t session, void *bytes, size_t size, char *error);
long module_write(uintptr_t session, void *bytes, size_t size, char *error);
/* Frees the session. With `notify`, it first sends close_notify. */
void module_close(uintptr_t session, bool notify);

#endif
