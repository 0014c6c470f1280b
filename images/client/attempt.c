#include "attempt.h"
#include "../meter/clock.h"
#include "../meter/cpu_wait.h"
#include "browser.h"
#include "context.h"
#include "http.h"
#include "over_quic.h"
#include "session.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <poll.h>
#include <unistd.h>

enum { LINGER_S = 10, RECEIVE_BUFFER_BYTES = 8 << 20 };

/* A host's default of 128 kB would hold a large flight back. The kernel doubles what it is given.
 * If it refuses, the link's calibration reports the small window. TCP then widens the buffer as it
 * needs, and a size of ours would stop that. UDP never does, so it gets the most that it may. */
static void widen_window(int socket, bool udp) {
    int bytes = 0;
    socklen_t length = sizeof bytes;
    if (getsockopt(socket, SOL_SOCKET, SO_RCVBUF, &bytes, &length) == 0 &&
        bytes < RECEIVE_BUFFER_BYTES) {
        bytes = RECEIVE_BUFFER_BYTES / 2;
        if (setsockopt(socket, SOL_SOCKET, SO_RCVBUFFORCE, &bytes, sizeof bytes) != 0 && udp) {
            (void)setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &bytes, sizeof bytes);
        }
    }
}

/* Without TCP_NODELAY, Nagle's algorithm can add a round trip. A long run comes round to ports that
 * are still in TIME_WAIT. */
static bool set_up_tcp(int socket) {
    const int on = 1;
    return setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
           setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0;
}

/* Everything that can be done before the first packet, so that none of it is timed. */
static bool prepare(struct connection *connection, sa_family_t family, const SSL_SESSION *session) {
    struct attempt *attempt = connection->attempt;
    bool udp = connection->setup->quic;
    union address local = {.v6 = {.sin6_family = family}};
    socklen_t length = set_port(&local, attempt->client_port);
    connection->socket = socket(family, (udp ? SOCK_DGRAM : SOCK_STREAM) | SOCK_NONBLOCK, 0);
    if (connection->socket < 0 || !(udp || set_up_tcp(connection->socket)) ||
        bind(connection->socket, &local.any, length) != 0) {
        attempt->port_taken = errno == EADDRINUSE;
        fail_system(attempt, "setup", errno);
        return false;
    }
    widen_window(connection->socket, udp);
    if (connection->session) {
        session_prepare(connection->session, connection);
    }
    if (!connection->setup->context) {
        return true;
    }
    return context_begin(connection, connection->setup->context, session);
}

static bool connect_tcp(const struct connection *connection, union address server) {
    socklen_t length = set_port(&server, connection->setup->port);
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
    attempt->connect_wait_us = waited_us(connection);
    if (early) {
        attempt->early_data_refused =
            SSL_get_early_data_status(connection->ssl) != SSL_EARLY_DATA_ACCEPTED;
    }
    /* libssl reads no further than the record it needs, so these end at each Finished. */
    attempt->sent_bytes = (long)BIO_number_written(SSL_get_rbio(connection->ssl));
    attempt->received_bytes = (long)BIO_number_read(SSL_get_rbio(connection->ssl));
    return true;
}

static void hang_up(const struct connection *connection) {
    struct linger linger = {.l_onoff = 1};
    if (connection->attempt->timed_out) {
        /* A reset, or the kernel would go on retransmitting into the next attempt's link. */
        (void)setsockopt(connection->socket, SOL_SOCKET, SO_LINGER, &linger, sizeof linger);
    } else if (connection->setup->compressed && connection->turn->lossy) {
        /* OpenSSL's server takes no new connection until it has our FIN, which may be lost. */
        linger.l_linger = LINGER_S;
        (void)setsockopt(connection->socket, SOL_SOCKET, SO_LINGER, &linger, sizeof linger);
    }
    (void)close(connection->socket);
}

static bool converse(struct connection *connection, union address server, bool resuming,
                     SSL_SESSION **ticket) {
    if (connection->setup->quic) {
        return converse_over_quic(connection, server, ticket) &&
               (!ticket || (*ticket = context_keep_session(connection)));
    }
    start_clock(connection);
    if (connection->setup->browser) {
        return browser_load(connection);
    }
    if (connection->session) {
        return connect_tcp(connection, server) && session_shake_hands(connection->session) &&
               exchange(connection, false);
    }
    /* A request that was refused as early data is sent again after the handshake. */
    return connect_tcp(connection, server) &&
           shake_hands(connection, connection->setup->early_data && resuming) &&
           exchange(connection, connection->attempt->early_data_refused == 0) &&
           (!ticket || (*ticket = context_keep_session(connection)));
}

void attempt_run(struct attempt *attempt, union address server, const struct setup *setup,
                 const struct turn *turn, SSL_SESSION **ticket) {
    struct connection connection = {.attempt = attempt, .setup = setup, .turn = turn, .socket = -1};
    const SSL_SESSION *session = ticket ? NULL : setup->session;
    struct session of_module = {0};
    connection.session = setup->module_path ? &of_module : NULL;
    connection.header_only = ticket && setup->body_bytes >= LARGE_BODY_BYTES;
    attempt->ticket_bytes = setup->reply == REPLY_LAB ? -1 : 0;
    ERR_clear_error();
    if (prepare(&connection, server.any.sa_family, session)) {
        (void)converse(&connection, server, session, ticket); /* It notes what has failed. */
    }
    attempt->total_us = now_us() - attempt->start_us;
    SSL_free(connection.ssl);
    session_free(&of_module);
    if (attempt->farewell.size) {
        attempt->farewell.socket = connection.socket;
    } else if (connection.socket >= 0) {
        hang_up(&connection);
    }
}
