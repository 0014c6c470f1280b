/* The socket, and the ways to cut a hello. No byte of the handshake is changed. */
#include "../meter/clock.h"
#include "audit.h"

#include <errno.h>
#include <linux/tcp.h>
#include <netdb.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { HEADER_BYTES = SSL3_RT_HEADER_LENGTH, MAX_RECORD_BYTES = HEADER_BYTES + (1 << 14) };
/* The most that TCP's options take from a segment. */
enum { OPTION_BYTES = 40 };

bool end_with(struct connection *connection, const char *ending, const char *error) {
    connection->ending = ending;
    connection->error = error;
    return false;
}

static bool end_with_code(struct connection *connection, int code) {
    const char *ending = code == ECONNRESET || code == EPIPE ? "reset" : "error";
    return end_with(connection, code == ETIMEDOUT ? "silence" : ending, strerrordesc_np(code));
}

/* 0, or an errno. */
static int wait_for(const struct connection *connection, short events) {
    long left_us = connection->deadline_us - now_us();
    if (left_us <= 0) {
        return ETIMEDOUT;
    }
    struct pollfd watched = {.fd = connection->socket, .events = events};
    struct timespec left = timespec_of(left_us);
    int ready = ppoll(&watched, 1, &left, NULL);
    if (ready < 0) {
        return errno;
    }
    return ready ? 0 : ETIMEDOUT;
}

static int connect_to(struct connection *connection, const struct addrinfo *peer) {
    int on = 1;
    int segment_bytes = (int)connection->request->segment_bytes;
    int fd = connection->socket = socket(peer->ai_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_MAXSEG, &segment_bytes, sizeof segment_bytes) != 0 ||
        (connect(fd, peer->ai_addr, peer->ai_addrlen) != 0 && errno != EINPROGRESS)) {
        return errno;
    }
    int code = wait_for(connection, POLLOUT);
    socklen_t size = sizeof code;
    return !code && getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &size) != 0 ? errno : code;
}

bool wire_connect(struct connection *connection) {
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                                   .ai_socktype = SOCK_STREAM};
    struct addrinfo *peer = NULL;
    int code = getaddrinfo(connection->request->address, connection->request->port, &hints, &peer);
    if (code) {
        return end_with(connection, "unreached", gai_strerror(code));
    }
    code = connect_to(connection, peer);
    freeaddrinfo(peer);
    if (code == ECONNRESET) { /* It had been accepted. */
        return end_with_code(connection, code);
    }
    return !code || end_with(connection, "unreached", strerrordesc_np(code));
}

bool wire_send(struct connection *connection, const unsigned char *bytes, size_t size) {
    while (size) {
        int code = wait_for(connection, POLLOUT);
        connection->sent_us = now_us();
        ssize_t sent = code ? -1 : send(connection->socket, bytes, size, MSG_NOSIGNAL | MSG_EOR);
        if (sent < 0) {
            return end_with_code(connection, code ? code : errno);
        }
        bytes += sent;
        size -= (size_t)sent;
    }
    return true;
}

/* Just before the server's name, so that whatever routes by it must wait for the second part. */
static size_t place_to_cut(const char *name, const unsigned char *record, size_t size) {
    char entry[UINT8_MAX + 4]; /* RFC 6066, section 3: a type of 0, two bytes of length, a name. */
    int length = snprintf(entry, sizeof entry, "%c%c%c%.255s", 0, 0, (int)strlen(name), name);
    const unsigned char *found =
        length > 0 ? memmem(record + HEADER_BYTES, size - HEADER_BYTES, entry, length) : NULL;
    return found ? (size_t)(found - record) : size / 2;
}

/* Gives the fragment the header of `record`, with its own length. RFC 8446, section 5.1. */
static unsigned char *put_record(unsigned char *out, const unsigned char *record,
                                 const unsigned char *fragment, size_t size) {
    memcpy(out, record, HEADER_BYTES - 2);
    out[HEADER_BYTES - 2] = (unsigned char)(size >> 8);
    out[HEADER_BYTES - 1] = (unsigned char)size;
    return mempcpy(out + HEADER_BYTES, fragment, size);
}

bool wire_send_hello(struct connection *connection, const unsigned char *record, size_t size) {
    const struct request *request = connection->request;
    bool in_records = strcmp(request->cut, "records") == 0;
    /* A hello with a large session ticket has several records as it is. */
    if (size <= HEADER_BYTES || (in_records && size > MAX_RECORD_BYTES)) {
        return end_with(connection, "error", "the hello is not one record");
    }
    size_t cut = place_to_cut(request->name, record, size);
    unsigned char two[MAX_RECORD_BYTES + HEADER_BYTES];
    if (in_records) {
        unsigned char *end = put_record(two, record, record + HEADER_BYTES, cut - HEADER_BYTES);
        size = (size_t)(put_record(end, record, record + cut, size - cut) - two);
        record = two;
    }
    bool by_segment = strcmp(request->cut, "segments") == 0;
    size_t most = by_segment ? (size_t)request->segment_bytes - OPTION_BYTES : size;
    const struct timespec gap = timespec_of(request->gap_ms * 1000);
    for (size_t at = 0, piece = 0; at < size; at += piece) {
        piece = size - at < most ? size - at : most;
        if (!at && strcmp(request->cut, "writes") == 0) {
            piece = cut;
        }
        if (at) {
            (void)nanosleep(&gap, NULL);
        }
        if (!wire_send(connection, record + at, piece)) {
            return false;
        }
    }
    return true;
}

bool wire_receive(struct connection *connection, BIO *into) {
    unsigned char bytes[MAX_RECORD_BYTES];
    int code = wait_for(connection, POLLIN);
    ssize_t size = code ? -1 : recv(connection->socket, bytes, sizeof bytes, 0);
    if (size <= 0) {
        return size ? end_with_code(connection, code ? code : errno)
                    : end_with(connection, "closed", NULL);
    }
    connection->received_us = now_us();
    connection->received_bytes += size;
    return BIO_write(into, bytes, (int)size) == size || end_with_code(connection, ENOMEM);
}

void wire_report(const struct connection *connection) {
    report_text("ending", connection->ending ? connection->ending : "done");
    report_text("error", connection->error);
    report("received_bytes", connection->received_bytes);
    struct tcp_info tcp = {0};
    socklen_t size = sizeof tcp;
    if (getsockopt(connection->socket, IPPROTO_TCP, TCP_INFO, &tcp, &size) == 0) {
        report("unacknowledged_segments", tcp.tcpi_unacked);
        report("segment_bytes", tcp.tcpi_snd_mss);
        report("rtt_us", tcp.tcpi_min_rtt == UINT32_MAX ? 0 : tcp.tcpi_min_rtt);
    }
}

/* Without a reset, the kernel would go on sending a lost hello during the next connections. */
void wire_close(const struct connection *connection, bool abandoned) {
    const struct linger reset = {.l_onoff = abandoned};
    if (connection->socket >= 0) {
        (void)setsockopt(connection->socket, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
        (void)close(connection->socket);
    }
}
