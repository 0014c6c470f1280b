#include "attempt.h"
#include "../meter/clock.h"
#include "context.h"
#include "http.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <poll.h>
#include <unistd.h>

enum { LINGER_S = 10, RECEIVE_BUFFER_BYTES = 8 << 20 };

/* Returns the address's length. */
static socklen_t set_port(union address *address, long port) {
    if (address->any.sa_family == AF_INET6) {
        address->v6.sin6_port = htons((uint16_t)port);
        return sizeof address->v6;
    }
    address->v4.sin_port = htons((uint16_t)port);
    return sizeof address->v4;
}

/* A copy, as libssl spends the session that it is given, and lanes share this one. */
static bool offer_session(SSL *ssl, const SSL_SESSION *session) {
    SSL_SESSION *copy = SSL_SESSION_dup(session);
    bool offered = copy && SSL_set_session(ssl, copy);
    SSL_SESSION_free(copy);
    return offered;
}

/* A host's default of 128 kB would hold a large flight back. The kernel doubles what it is given.
 * If it refuses, the link's calibration reports the small window. */
static void widen_window(int socket) {
    int bytes = 0;
    socklen_t length = sizeof bytes;
    if (getsockopt(socket, SOL_SOCKET, SO_RCVBUF, &bytes, &length) == 0 &&
        bytes < RECEIVE_BUFFER_BYTES) {
        bytes = RECEIVE_BUFFER_BYTES / 2;
        (void)setsockopt(socket, SOL_SOCKET, SO_RCVBUFFORCE, &bytes, sizeof bytes);
    }
}

/* Everything that can be done before the first SYN, so that none of it is timed. */
static bool prepare(struct connection *connection, const struct target *target) {
    struct attempt *attempt = connection->attempt;
    const char *host_name = connection->batch->host_name;
    const int on = 1;
    union address local = {.v6 = {.sin6_family = target->server.any.sa_family}};
    socklen_t length = set_port(&local, attempt->client_port);
    connection->socket = socket(local.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
    /* Without TCP_NODELAY, Nagle's algorithm can add a round trip. A long run comes round to ports
     * that are still in TIME_WAIT. */
    if (connection->socket < 0 ||
        setsockopt(connection->socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        setsockopt(connection->socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(connection->socket, &local.any, length) != 0) {
        attempt->port_taken = errno == EADDRINUSE;
        fail_system(attempt, "setup", errno);
        return false;
    }
    widen_window(connection->socket);
    connection->ssl = SSL_new(target->context);
    /* An address is no server name: RFC 6066, section 3. */
    if (!connection->ssl || !SSL_set_fd(connection->ssl, connection->socket) ||
        (!is_address(host_name) && !SSL_set_tlsext_host_name(connection->ssl, host_name)) ||
        (target->session && !offer_session(connection->ssl, target->session))) {
        return fail_openssl(attempt, "setup");
    }
    return true;
}

static bool connect_tcp(const struct connection *connection, union address server) {
    socklen_t length = set_port(&server, connection->batch->port);
    int code = connect(connection->socket, &server.any, length) ? errno : 0;
    connection->attempt->port_taken = code == EADDRNOTAVAIL;
    if (code == EINPROGRESS) {
        length = sizeof code;
        code = await(connection, POLLOUT);
        if (code == 0 && getsockopt(connection->socket, SOL_SOCKET, SO_ERROR, &code, &length)) {
            code = errno;
        }
    }
    return code == 0 || fail_system(connection->attempt, "tcp", code);
}

static bool shake_hands(const struct connection *connection, bool early) {
    struct attempt *attempt = connection->attempt;
    long cpu_before_us = clock_us(CLOCK_THREAD_CPUTIME_ID);
    int result = 0;
    if (!early || request_early(connection)) {
        do {
            result = SSL_connect(connection->ssl);
        } while (result != 1 && may_retry(connection, result, "handshake"));
    }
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

static SSL_SESSION *keep_session(const struct connection *connection) {
    const SSL_SESSION *session = SSL_get_session(connection->ssl);
    if (!session || !SSL_SESSION_has_ticket(session)) {
        fail(connection->attempt, "ticket", "the server sent no ticket");
        return NULL;
    }
    if (connection->batch->early_data && !SSL_SESSION_get_max_early_data(session)) {
        fail(connection->attempt, "ticket", "the server's ticket allows no early data");
        return NULL;
    }
    SSL_SESSION *copy = SSL_SESSION_dup(session);
    if (!copy) {
        fail_openssl(connection->attempt, "ticket");
    }
    return copy;
}

static void hang_up(const struct connection *connection) {
    const struct batch *batch = connection->batch;
    struct linger linger = {.l_onoff = 1};
    if (connection->attempt->timed_out) {
        /* A reset, or the kernel would go on retransmitting into the next attempt's link. */
        (void)setsockopt(connection->socket, SOL_SOCKET, SO_LINGER, &linger, sizeof linger);
    } else if (batch->compressed && batch->lossy) {
        /* OpenSSL's server takes no new connection until it has our FIN, which may be lost. */
        linger.l_linger = LINGER_S;
        (void)setsockopt(connection->socket, SOL_SOCKET, SO_LINGER, &linger, sizeof linger);
    }
    (void)close(connection->socket);
}

struct attempt attempt_new(long client_port) {
    return (struct attempt){.client_port = client_port,
                            .start_us = now_us(),
                            .connect_us = -1,
                            .cpu_us = -1,
                            .sent_bytes = -1,
                            .received_bytes = -1,
                            .response_bytes = -1};
}

void attempt_run(struct attempt *attempt, const struct batch *batch, const struct target *target,
                 SSL_SESSION **ticket) {
    struct connection connection = {.attempt = attempt, .batch = batch, .socket = -1};
    bool early = batch->early_data && target->session;
    ERR_clear_error();
    if (prepare(&connection, target)) {
        attempt->start_us = now_us();
        connection.deadline_us = attempt->start_us + batch->timeout_us;
        /* Refused early data is sent again, so that it is the proof that names the refusal. */
        if (connect_tcp(&connection, target->server) && shake_hands(&connection, early) &&
            exchange(&connection,
                     SSL_get_early_data_status(connection.ssl) == SSL_EARLY_DATA_ACCEPTED) &&
            ticket) {
            *ticket = keep_session(&connection);
        }
    }
    attempt->total_us = now_us() - attempt->start_us;
    SSL_free(connection.ssl);
    if (connection.socket >= 0) {
        hang_up(&connection);
    }
}
