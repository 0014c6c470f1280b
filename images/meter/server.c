/* meter.so: preloaded into the lab's server, it books the server's CPU time, and its waits for a
 * CPU, to the connection that it is serving. It changes no call and no byte.
 *
 * Each closed connection adds a line to the file named by PQTLS_METER. A QUIC connection shows no
 * end, so it adds one whenever it has been served, and the last one counts. The server must have
 * one thread, as nginx's worker and s_server do. */
#include "real.h"
#include "usage.h"
#include "yardstick.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { MAX_SOCKETS = 4096, LONG_HEADER = 0x80 };

struct connection {
    int client_port; /* 0: this socket is none. */
    bool handshake_done;
    bool shut_down;
    bool quic;
    bool asked;     /* In QUIC: the client's first datagram after the handshake has come. */
    bool responded; /* And the server has sent one since. */
    struct account account;
};

static struct connection connections[MAX_SOCKETS];
static struct connection over_quic[UINT16_MAX + 1]; /* By the client's port. */
static struct connection *serving; /* NULL: the time since `mark` goes to the next one served. */
static struct usage mark;
static long yardstick_took_ns, yardstick_due_ns;
static int record = -1;

__attribute__((constructor)) static void open_record(void) {
    const char *path = getenv("PQTLS_METER");
    record = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600) : -1;
}

static struct connection *connection_of(int socket) {
    bool known = socket >= 0 && socket < MAX_SOCKETS && connections[socket].client_port;
    return known ? &connections[socket] : NULL;
}

static void book(void) {
    if (serving) {
        usage_book(&serving->account, &mark);
    }
}

static void write_line(const struct connection *done) {
    char line[USAGE_LINE_BYTES];
    size_t length =
        usage_line(line, done->client_port, &done->account, mark.wait_ns >= 0, yardstick_took_ns);
    /* A line that is lost leaves that attempt's figures empty. */
    (void)REAL(write)(record, line, length);
}

/* QUIC has many lines, and writing them is not its cost. */
static void write_quic_line(void) {
    write_line(serving);
    mark = usage_now();
}

static struct connection *serve(struct connection *connection) {
    if (connection && connection != serving) {
        book();
        if (serving && serving->quic) {
            write_quic_line();
        }
        serving = connection;
    }
    return connection;
}

static void time_yardstick(void) {
    book();
    yardstick_took_ns = yardstick_ns();
    mark = usage_now();
    yardstick_due_ns = clock_ns(CLOCK_MONOTONIC) + YARDSTICK_EVERY_NS;
}

int accept4(int listener, __SOCKADDR_ARG address, socklen_t *length, int flags) {
    int socket = REAL(accept4)(listener, address, length, flags);
    struct sockaddr_in peer = {0};
    socklen_t size = sizeof peer;
    if (socket >= 0 && socket < MAX_SOCKETS &&
        getpeername(socket, (struct sockaddr *)&peer, &size) == 0) {
        if (!mark.cpu_ns) { /* Starting the server is no connection's cost. */
            mark = usage_now();
        }
        connections[socket] = (struct connection){.client_port = ntohs(peer.sin_port)};
        serve(connection_of(socket));
    }
    return socket;
}

int accept(int listener, __SOCKADDR_ARG address, socklen_t *length) {
    return accept4(listener, address, length, 0);
}

/* Once the response has left, the client is busy with it and then with its next key share. */
static void rest_from_quic(void) {
    if (serving->responded && !serving->shut_down) {
        serving->shut_down = true;
        if (clock_ns(CLOCK_MONOTONIC) >= yardstick_due_ns) {
            time_yardstick();
        }
    }
    write_quic_line();
}

int epoll_wait(int epoll, struct epoll_event *events, int count, int timeout) {
    book();
    if (serving && serving->quic) {
        rest_from_quic();
    }
    /* What has passed since a close is the next connection's only if that is already waiting. */
    struct pollfd work = {.fd = epoll, .events = POLLIN};
    if (!serving && mark.cpu_ns && poll(&work, 1, 0) == 0) {
        mark = usage_now();
    }
    serving = NULL;
    return REAL(epoll_wait)(epoll, events, count, timeout);
}

ssize_t read(int socket, void *bytes, size_t size) {
    struct connection *connection = serve(connection_of(socket));
    ssize_t result = REAL(read)(socket, bytes, size);
    if (connection && result > 0 && !connection->handshake_done) {
        connection->account.flight = connection->account.answer;
    }
    return result;
}

ssize_t write(int socket, const void *bytes, size_t size) {
    struct connection *connection = serve(connection_of(socket));
    if (connection && !connection->shut_down) {
        book();
        connection->account.answer = connection->account.total;
    }
    return REAL(write)(socket, bytes, size);
}

/* nginx has these two calls only for QUIC, and for messages among its own processes. */
static struct connection *peer_of(const struct msghdr *message) {
    const struct sockaddr_in *peer = message->msg_name;
    if (!peer || message->msg_namelen != sizeof *peer) {
        return NULL;
    }
    struct connection *connection = &over_quic[ntohs(peer->sin_port)];
    connection->client_port = ntohs(peer->sin_port);
    connection->quic = true;
    return connection;
}

ssize_t recvmsg(int socket, struct msghdr *message, int flags) {
    ssize_t result = REAL(recvmsg)(socket, message, flags);
    struct connection *connection = result > 0 ? serve(peer_of(message)) : NULL;
    if (connection && !mark.cpu_ns) {
        mark = usage_now();
    }
    if (connection && !connection->handshake_done) {
        connection->account.flight = connection->account.answer;
    } else if (connection && !(*(const uint8_t *)message->msg_iov->iov_base & LONG_HEADER)) {
        connection->asked = true;
    }
    return result;
}

ssize_t sendmsg(int socket, const struct msghdr *message, int flags) {
    struct connection *connection = serve(peer_of(message));
    if (connection) {
        book();
        connection->account.answer = connection->account.total;
        connection->responded = connection->asked;
    }
    return REAL(sendmsg)(socket, message, flags);
}

/* Over TCP, nginx peeks before it calls SSL_new, which is then no QUIC connection's. */
ssize_t recv(int socket, void *bytes, size_t size, int flags) {
    if (serving && serving->quic) {
        serve(connection_of(socket));
    }
    return REAL(recv)(socket, bytes, size, flags);
}

/* For QUIC, nginx makes one at a connection's first packet. */
SSL *SSL_new(SSL_CTX *context) {
    if (serving && serving->quic) {
        *serving = (struct connection){.client_port = serving->client_port, .quic = true};
    }
    return REAL(SSL_new)(context);
}

int SSL_do_handshake(SSL *ssl) {
    int socket = SSL_get_fd(ssl);
    struct connection *connection = socket < 0 ? serving : serve(connection_of(socket));
    int result = REAL(SSL_do_handshake)(ssl);
    if (connection && result == 1) {
        connection->handshake_done = true;
    }
    return result;
}

/* The response has left and the client waits for close_notify, so the yardstick is in no time. */
int SSL_shutdown(SSL *ssl) {
    struct connection *connection = serve(connection_of(SSL_get_fd(ssl)));
    if (connection) {
        connection->shut_down = true;
        if (clock_ns(CLOCK_MONOTONIC) >= yardstick_due_ns) {
            time_yardstick();
        }
    }
    return REAL(SSL_shutdown)(ssl);
}

int close(int socket) {
    struct connection *connection = serve(connection_of(socket));
    int result = REAL(close)(socket);
    if (connection) {
        int code = errno;
        book();
        write_line(connection);
        connection->client_port = 0;
        serving = NULL;
        errno = code;
    }
    return result;
}
