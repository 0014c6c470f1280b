#include "attempt.h"
#include "clock.h"

#include <errno.h>
#include <fnmatch.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

/* All that a Certificate message can hold. The default, 100 kB, is less than one UOV key. */
static const long MAX_CERTIFICATE_BYTES = 0xffffff;

struct connection {
    struct attempt *attempt;
    int socket;
    SSL *ssl;
    long deadline_us;
};

static bool fail(struct attempt *attempt, const char *stage, const char *error) {
    attempt->stage = stage;
    (void)snprintf(attempt->error, sizeof attempt->error, "%.255s", error);
    return false;
}

static bool fail_system(struct attempt *attempt, const char *stage, int code) {
    attempt->timed_out = code == ETIMEDOUT;
    return fail(attempt, stage, code ? strerrordesc_np(code) : "the server closed the connection");
}

static bool fail_openssl(struct attempt *attempt, const char *stage) {
    unsigned long code = ERR_peek_error();
    if (ERR_SYSTEM_ERROR(code)) {
        return fail_system(attempt, stage, ERR_GET_REASON(code));
    }
    const char *reason = ERR_reason_error_string(code);
    return fail(attempt, stage, reason ? reason : "OpenSSL gave no reason");
}

static void log_key(const SSL *ssl, const char *line) {
    /* The stream's error flag is checked when it is closed. */
    (void)fprintf(SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl)), "%s\n", line);
}

SSL_CTX *context_new(const struct batch *batch, FILE *key_log, struct attempt *failure) {
    ERR_clear_error();
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) ||
        !SSL_CTX_set1_groups_list(context, batch->group) ||
        !SSL_CTX_set1_sigalgs_list(context, batch->sigalg) ||
        !SSL_CTX_load_verify_file(context, batch->root) ||
        !X509_VERIFY_PARAM_set1_host(SSL_CTX_get0_param(context), batch->host_name, 0) ||
        !SSL_CTX_set_app_data(context, key_log)) {
        fail_openssl(failure, "setup");
        SSL_CTX_free(context);
        return NULL;
    }
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RX_CERTIFICATE_COMPRESSION |
                                     SSL_OP_NO_TX_CERTIFICATE_COMPRESSION);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_max_cert_list(context, MAX_CERTIFICATE_BYTES);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_keylog_callback(context, log_key);
    return context;
}

/* Returns 0 when the socket is ready, or else an errno value. */
static int await(const struct connection *connection, short events) {
    long left_us = connection->deadline_us - now_us();
    if (left_us <= 0) {
        return ETIMEDOUT;
    }
    struct pollfd watched = {.fd = connection->socket, .events = events};
    struct timespec left = timespec_of(left_us);
    int ready = ppoll(&watched, 1, &left, NULL);
    if (ready < 0) {
        return errno == EINTR ? 0 : errno;
    }
    return ready ? 0 : ETIMEDOUT;
}

/* After an SSL call that did not succeed: waits, and says whether to call it again. */
static bool may_retry(const struct connection *connection, int result, const char *stage) {
    int code = errno;
    int cause = SSL_get_error(connection->ssl, result);
    if (cause == SSL_ERROR_WANT_READ || cause == SSL_ERROR_WANT_WRITE) {
        code = await(connection, cause == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT);
        return code == 0 || fail_system(connection->attempt, stage, code);
    }
    long verdict = SSL_get_verify_result(connection->ssl);
    if (verdict != X509_V_OK) {
        return fail(connection->attempt, "verify", X509_verify_cert_error_string(verdict));
    }
    if (cause == SSL_ERROR_SSL) {
        return fail_openssl(connection->attempt, stage);
    }
    return fail_system(connection->attempt, stage, cause == SSL_ERROR_SYSCALL ? code : 0);
}

/* Everything that can be done before the first SYN, so that none of it is timed. */
static bool prepare(struct connection *connection, SSL_CTX *context, const char *host_name) {
    struct attempt *attempt = connection->attempt;
    const int on = 1;
    struct sockaddr_in local = {.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)attempt->client_port)};
    connection->socket = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    /* Without TCP_NODELAY, Nagle's algorithm can add a round trip. A long run comes round to ports
     * that are still in TIME_WAIT. */
    if (connection->socket < 0 ||
        setsockopt(connection->socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        setsockopt(connection->socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(connection->socket, (struct sockaddr *)&local, sizeof local) != 0) {
        attempt->port_taken = errno == EADDRINUSE;
        return fail_system(attempt, "setup", errno);
    }
    connection->ssl = SSL_new(context);
    if (!connection->ssl || !SSL_set_fd(connection->ssl, connection->socket) ||
        !SSL_set_tlsext_host_name(connection->ssl, host_name)) {
        return fail_openssl(attempt, "setup");
    }
    return true;
}

static bool connect_tcp(const struct connection *connection, struct in_addr server, long port) {
    struct sockaddr_in peer = {
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr = server};
    int code = connect(connection->socket, (struct sockaddr *)&peer, sizeof peer) ? errno : 0;
    connection->attempt->port_taken = code == EADDRNOTAVAIL;
    if (code == EINPROGRESS) {
        socklen_t length = sizeof code;
        code = await(connection, POLLOUT);
        if (code == 0 && getsockopt(connection->socket, SOL_SOCKET, SO_ERROR, &code, &length)) {
            code = errno;
        }
    }
    return code == 0 || fail_system(connection->attempt, "tcp", code);
}

static bool shake_hands(const struct connection *connection) {
    struct attempt *attempt = connection->attempt;
    long cpu_before_us = clock_us(CLOCK_THREAD_CPUTIME_ID);
    int result = 0;
    do {
        result = SSL_connect(connection->ssl);
    } while (result != 1 && may_retry(connection, result, "handshake"));
    attempt->cpu_us = clock_us(CLOCK_THREAD_CPUTIME_ID) - cpu_before_us;
    if (result != 1) {
        return false;
    }
    attempt->connect_us = now_us() - attempt->start_us;
    /* libssl reads no further than the record it needs, so these end at each Finished. */
    attempt->sent_bytes = (long)BIO_number_written(SSL_get_rbio(connection->ssl));
    attempt->received_bytes = (long)BIO_number_read(SSL_get_rbio(connection->ssl));
    return true;
}

static bool fetch(const struct connection *connection, const char *host_name) {
    char text[512];
    int length = snprintf(text, sizeof text,
                          "GET / HTTP/1.1\r\nHost: %.255s\r\nConnection: close\r\n\r\n", host_name);
    int result = 0;
    do {
        result = SSL_write(connection->ssl, text, length);
    } while (result <= 0 && may_retry(connection, result, "http"));
    if (result <= 0) {
        return false;
    }
    do {
        result = SSL_read(connection->ssl, text, sizeof text - 1);
    } while (result <= 0 && may_retry(connection, result, "http"));
    if (result <= 0) {
        return false;
    }
    text[result] = '\0';
    text[strcspn(text, "\r\n")] = '\0';
    return fnmatch("HTTP/1.[01] 200*", text, 0) == 0 || fail(connection->attempt, "http", text);
}

/* Reads on to the server's close_notify: closing over unread data would send a reset. */
static void await_close(const struct connection *connection) {
    char rest[4096];
    int result = 0;
    do {
        result = SSL_read(connection->ssl, rest, sizeof rest);
    } while (result > 0 || (SSL_get_error(connection->ssl, result) == SSL_ERROR_WANT_READ &&
                            await(connection, POLLIN) == 0));
}

struct attempt attempt_new(long client_port) {
    return (struct attempt){.client_port = client_port,
                            .start_us = now_us(),
                            .connect_us = -1,
                            .cpu_us = -1,
                            .sent_bytes = -1,
                            .received_bytes = -1};
}

void attempt_run(struct attempt *attempt, SSL_CTX *context, const struct batch *batch,
                 struct in_addr server) {
    struct connection connection = {.attempt = attempt, .socket = -1};
    ERR_clear_error();
    if (prepare(&connection, context, batch->host_name)) {
        attempt->start_us = now_us();
        connection.deadline_us = attempt->start_us + batch->timeout_us;
        if (connect_tcp(&connection, server, batch->port) && shake_hands(&connection) &&
            fetch(&connection, batch->host_name)) {
            await_close(&connection);
        } else if (attempt->timed_out) {
            /* A reset, or the kernel would go on retransmitting into the next attempt's link. */
            const struct linger reset = {.l_onoff = 1};
            (void)setsockopt(connection.socket, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
        }
    }
    attempt->total_us = now_us() - attempt->start_us;
    SSL_free(connection.ssl);
    if (connection.socket >= 0) {
        (void)close(connection.socket);
    }
}
