/* An attempt's TLS, where a module makes it in place of libssl. */
#ifndef PQTLS_SESSION_H
#define PQTLS_SESSION_H

#include "../modules/records.h"
#include "connection.h"

struct session {
    struct module_socket calls; /* First, so that a call finds the rest. */
    const struct connection *connection;
    uintptr_t tls;
    struct records received;
    long sent_bytes;
    int code; /* An errno value, once the socket has failed. */
};

/* Loads the setup's module, and gives it its context. */
bool session_equip(struct setup *setup, FILE **key_log, struct attempt *failure);
/* Before the first SYN. */
void session_prepare(struct session *session, const struct connection *connection);

/* Each notes a failure in the attempt, unless `stage` is NULL. */
bool session_shake_hands(struct session *session);
long session_read(struct session *session, char *bytes, size_t size, const char *stage);
bool session_write(struct session *session, char *bytes, long size, const char *stage);

void session_free(const struct session *session);

#endif
