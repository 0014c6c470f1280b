/* Runs the handshake, waits for a ticket if one is wanted, and closes in good order. */
#include "../meter/clock.h"
#include "audit.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

/* How long the server may take to send a ticket, to answer a request, and to close. */
enum { TICKET_US = 700000, RESPONSE_US = 2000000, CLOSE_US = 500000 };

static struct {
    long hellos, server_bytes, certificate_bytes, signature_bytes, alert;
    bool finished, asks_for_certificate, ticket;
    const char *session_file;
} seen;

void note_message(bool sent, const unsigned char *bytes, size_t size) {
    int type = bytes[0];
    if (sent) {
        seen.hellos += type == SSL3_MT_CLIENT_HELLO;
        return;
    }
    if (type == SSL3_MT_CERTIFICATE) {
        seen.certificate_bytes = (long)size;
    } else if (type == SSL3_MT_CERTIFICATE_VERIFY) {
        /* Less the message's header, the scheme and the length. RFC 8446, section 4.4.3. */
        seen.signature_bytes = (long)size - SSL3_HM_HEADER_LENGTH - 4;
    }
    seen.asks_for_certificate |= type == SSL3_MT_CERTIFICATE_REQUEST;
    seen.finished |= type == SSL3_MT_FINISHED;
}

static void note(int sent, [[maybe_unused]] int version, int kind, const void *bytes, size_t size,
                 [[maybe_unused]] SSL *ssl, [[maybe_unused]] void *argument) {
    const unsigned char *byte = bytes;
    if (kind == SSL3_RT_HANDSHAKE && size) {
        note_message(sent, byte, size);
    }
    if (sent) {
        return;
    }
    if (kind == SSL3_RT_HEADER && size == SSL3_RT_HEADER_LENGTH && !seen.finished) {
        /* By record, and not by what arrived: Go sends its ticket along with its Finished. */
        seen.server_bytes += SSL3_RT_HEADER_LENGTH + (byte[3] << 8) + byte[4];
    } else if (kind == SSL3_RT_ALERT && size == 2 && byte[0] == SSL3_AL_FATAL && !seen.alert) {
        seen.alert = byte[1];
    }
}

/* The file holds a secret. It lies in the container's memory, and goes with the container. */
static int save_session([[maybe_unused]] SSL *ssl, SSL_SESSION *session) {
    BIO *file = BIO_new_file(seen.session_file, "w");
    seen.ticket = file && PEM_write_bio_SSL_SESSION(file, session) && BIO_flush(file) == 1;
    BIO_free(file);
    return 0;
}

static bool load_session(SSL *ssl, const char *path) {
    BIO *file = BIO_new_file(path, "r");
    SSL_SESSION *session = file ? PEM_read_bio_SSL_SESSION(file, NULL, NULL, NULL) : NULL;
    bool loaded = session && SSL_set_session(ssl, session);
    SSL_SESSION_free(session);
    BIO_free(file);
    return loaded;
}

static bool send_written(struct connection *connection, SSL *ssl, bool hello) {
    const unsigned char *bytes = NULL;
    size_t size = (size_t)BIO_get_mem_data(SSL_get_wbio(ssl), &bytes);
    bool sent = (hello ? wire_send_hello : wire_send)(connection, bytes, size);
    (void)BIO_reset(SSL_get_wbio(ssl));
    return sent;
}

static bool shake_hands(struct connection *connection, SSL *ssl) {
    int result = SSL_do_handshake(ssl);
    report("hello_bytes", BIO_pending(SSL_get_wbio(ssl)));
    if (!wire_connect(connection)) {
        return false;
    }
    for (bool first = true; SSL_get_error(ssl, result) == SSL_ERROR_WANT_READ; first = false) {
        if (!send_written(connection, ssl, first) || !wire_receive(connection, SSL_get_rbio(ssl))) {
            return false;
        }
        result = SSL_do_handshake(ssl);
    }
    if (result == 1) {
        report("answer_us", connection->received_us - connection->sent_us);
        return send_written(connection, ssl, false);
    }
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    (void)send_written(connection, ssl, false); /* Our alert. */
    if (SSL_get_error(ssl, result) == SSL_ERROR_ZERO_RETURN) {
        return end_with(connection, "closed", NULL);
    }
    return end_with(connection, seen.alert ? "alert" : "error", reason);
}

/* Drops what the server says, until `enough` is true. False if the connection has ended. */
static bool listen_for(struct connection *connection, SSL *ssl, long wait_us, const bool *enough) {
    connection->deadline_us = now_us() + wait_us;
    for (;;) {
        char dropped[4096];
        int result = SSL_read(ssl, dropped, sizeof dropped);
        if (result > 0) {
            continue;
        }
        if (SSL_get_error(ssl, result) != SSL_ERROR_WANT_READ) {
            return false;
        }
        if (*enough || !wire_receive(connection, SSL_get_rbio(ssl))) {
            return *enough || strcmp(connection->ending, "silence") == 0;
        }
    }
}

/* BoringSSL holds its tickets back until it has something else to send. */
static void await_ticket(struct connection *connection, SSL *ssl) {
    if (!listen_for(connection, ssl, TICKET_US, &seen.ticket) || seen.ticket) {
        return;
    }
    const char *name = connection->request->name;
    char request[512];
    int size = snprintf(request, sizeof request,
                        strchr(name, ':') ? "HEAD / HTTP/1.1\r\nHost: [%.255s]\r\n%s"
                                          : "HEAD / HTTP/1.1\r\nHost: %.255s\r\n%s",
                        name, "User-Agent: pqtls\r\nConnection: close\r\n\r\n");
    connection->deadline_us = now_us() + RESPONSE_US;
    if (SSL_write(ssl, request, size) == size && send_written(connection, ssl, false)) {
        (void)listen_for(connection, ssl, RESPONSE_US, &seen.ticket);
    }
}

/* A server may forget a session that ends with a reset, which closing on unread bytes causes. */
static void close_in_order(struct connection *connection, SSL *ssl) {
    const bool never = false;
    connection->deadline_us = now_us() + CLOSE_US;
    (void)SSL_shutdown(ssl);
    (void)send_written(connection, ssl, false);
    (void)listen_for(connection, ssl, CLOSE_US, &never);
}

void report_session(SSL *ssl) {
    long verdict = SSL_get_verify_result(ssl);
    report_text("version", SSL_get_version(ssl));
    report_text("group", SSL_get0_group_name(ssl));
    report_text("distrust", verdict == X509_V_OK ? NULL : X509_verify_cert_error_string(verdict));
    report("resumed", SSL_session_reused(ssl));
    report("retried", seen.hellos > 1);
    report("certificate_bytes", seen.certificate_bytes);
    report("signature_bytes", seen.signature_bytes);
    report("asks_for_certificate", seen.asks_for_certificate);
    STACK_OF(X509) *chain = SSL_get_peer_cert_chain(ssl);
    for (int i = 0; i < sk_X509_num(chain); i++) {
        unsigned char *der = NULL;
        int size = i2d_X509(sk_X509_value(chain, i), &der);
        report_hex("certificate", der, size);
        OPENSSL_free(der);
    }
}

static void run_over_tcp(SSL *ssl, const struct request *request) {
    struct connection connection = {
        .request = request, .socket = -1, .deadline_us = now_us() + request->timeout_ms * 1000};
    SSL_set_msg_callback(ssl, note);
    bool done = shake_hands(&connection, ssl);
    bool abandoned = !done && strcmp(connection.ending, "silence") == 0;
    wire_report(&connection);
    if (done) {
        report("server_bytes", seen.server_bytes);
        report_session(ssl);
        if (seen.session_file) {
            await_ticket(&connection, ssl);
        }
        close_in_order(&connection, ssl);
    }
    report("ticket", seen.ticket);
    report("alert", seen.alert);
    report_text("alert_name", seen.alert ? SSL_alert_desc_string_long((int)seen.alert) : NULL);
    wire_close(&connection, abandoned);
}

bool handshake_and_report(const struct request *request) {
    SSL_CTX *context = offer_context(request);
    if (context && strcmp(request->session, "save") == 0) {
        seen.session_file = request->session_file;
        SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
        SSL_CTX_sess_set_new_cb(context, save_session);
    }
    SSL *ssl = context ? offer_connection(context, request) : NULL;
    bool ready = ssl && (strcmp(request->session, "resume") != 0 ||
                         load_session(ssl, request->session_file));
    if (ready) {
        (strcmp(request->transport, "quic") == 0 ? run_over_quic : run_over_tcp)(ssl, request);
    }
    SSL_free(ssl);
    SSL_CTX_free(context);
    return ready;
}
