/* One connection of `pqtls audit`. libssl works on memory, so that its hello can be cut up. */
#ifndef PQTLS_AUDIT_H
#define PQTLS_AUDIT_H

#include <openssl/ssl.h>
#include <stdbool.h>

/* main.c describes each. */
struct request {
    const char *address, *port, *name, *roots, *groups, *signatures, *versions, *cut;
    const char *session, *session_file, *transport;
    long hello_bytes, segment_bytes, gap_ms, timeout_ms;
};

struct connection {
    const struct request *request;
    int socket;
    long deadline_us;
    long sent_us; /* When the latest write began. */
    long received_us;
    long received_bytes;
    const char *ending; /* NULL while all is well. */
    const char *error;
};

/* wire.c. False means that it has noted how the connection ended. */
bool end_with(struct connection *connection, const char *ending, const char *error);
bool wire_connect(struct connection *connection);
bool wire_send(struct connection *connection, const unsigned char *bytes, size_t size);
bool wire_send_hello(struct connection *connection, const unsigned char *record, size_t size);
bool wire_receive(struct connection *connection, BIO *into);
void wire_report(const struct connection *connection);
void wire_close(const struct connection *connection, bool abandoned);

/* offer.c. NULL if OpenSSL cannot make that offer. */
SSL_CTX *offer_context(const struct request *request);
SSL *offer_connection(SSL_CTX *context, const struct request *request);

/* handshake.c. False if no connection could be attempted. */
bool handshake_and_report(const struct request *request);
/* For either transport: takes note of each handshake message, and reports a finished handshake. */
void note_message(bool sent, const unsigned char *bytes, size_t size);
void report_session(SSL *ssl);

/* over_quic.c */
void run_over_quic(SSL *ssl, const struct request *request);

static inline void report(const char *key, long value) {
    (void)printf("%s %ld\n", key, value);
}

static inline void report_text(const char *key, const char *text) {
    (void)printf("%s %s\n", key, text ? text : "");
}

static inline void report_hex(const char *key, const unsigned char *bytes, long size) {
    char *hex = size > 0 ? OPENSSL_buf2hexstr(bytes, size) : NULL;
    report_text(key, hex);
    OPENSSL_free(hex);
}

#endif
