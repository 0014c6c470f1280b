/* Moves datagrams between the socket and ngtcp2.
 *
 * ngtcp2 paces only if it is told when each burst has ended, and it is never told. Until its first
 * sample it assumes a round trip of 333 ms, by which it would hold the Finished back on a short
 * link. Linux's CUBIC does not pace either. */
#include "../meter/clock.h"
#include "quic.h"

#include <errno.h>
#include <openssl/err.h>
#include <poll.h>
#include <string.h>

enum {
    READS_A_STEP = 16, /* Then their acknowledgement leaves. */
    VECTORS = 8,
    /* An Initial packet's header and tag, and the room that ngtcp2 keeps to scatter the hello. */
    INITIAL_OVERHEAD_BYTES = 90,
};
/* RFC 9000, sections 17.2 and 19. */
enum { PACKET_TYPE_BITS = 0xb0, PACKET_INITIAL = 0x80, FRAME_PING = 1, FRAME_CRYPTO = 6 };

static _Thread_local const struct quic *writer; /* ngtcp2 does not tell `quic_seal`. */

static ngtcp2_tstamp now_ns(void) {
    return (ngtcp2_tstamp)clock_ns(CLOCK_MONOTONIC);
}

/* Without `error`, it is libssl that has failed. */
bool quic_fail(struct quic *quic, const char *error) {
    error = error ? error : ERR_reason_error_string(ERR_peek_error());
    (void)snprintf(quic->error, sizeof quic->error, "%s", error ? error : "OpenSSL gave no reason");
    return false;
}

static bool fail_system(struct quic *quic, int code) {
    quic->code = code;
    return false;
}

static bool note_close(struct quic *quic) {
    const ngtcp2_ccerr *close = ngtcp2_conn_get_ccerr(quic->connection);
    bool of_quic = close->type == NGTCP2_CCERR_TYPE_TRANSPORT;
    if (of_quic && (close->error_code & ~(uint64_t)UINT8_MAX) == NGTCP2_CRYPTO_ERROR) {
        quic->alert = (long)(close->error_code & UINT8_MAX);
        (void)snprintf(quic->error, sizeof quic->error, "alert %s",
                       SSL_alert_desc_string_long((int)quic->alert));
    } else {
        (void)snprintf(quic->error, sizeof quic->error,
                       "the server closed the connection with %s error %#lx%s%.*s",
                       of_quic ? "QUIC" : "HTTP/3", (unsigned long)close->error_code,
                       close->reasonlen ? ": " : "", (int)close->reasonlen,
                       close->reasonlen ? (const char *)close->reason : "");
    }
    return false;
}

static bool fail_ngtcp2(struct quic *quic, int result) {
    if (result == NGTCP2_ERR_DRAINING) {
        return note_close(quic);
    }
    if (result == NGTCP2_ERR_IDLE_CLOSE) {
        return fail_system(quic, ETIMEDOUT);
    }
    if (result == NGTCP2_ERR_CRYPTO) {
        uint8_t alert = ngtcp2_conn_get_tls_alert(quic->connection);
        ngtcp2_ccerr_set_tls_alert(&quic->farewell, alert, NULL, 0);
        return quic_fail(quic, NULL);
    }
    ngtcp2_ccerr_set_liberr(&quic->farewell, result, NULL, 0);
    if (result == NGTCP2_ERR_RECV_VERSION_NEGOTIATION) {
        return quic_fail(quic, "the server does not speak QUIC version 1");
    }
    return !*quic->error && quic_fail(quic, ngtcp2_strerror(result)); /* A callback's is better. */
}

/* 0 when the socket is ready or `until_us` has come, or else an errno value. */
static int wait_until(const struct quic *quic, short events, long until_us) {
    long time_us = now_us();
    if (time_us >= quic->deadline_us) {
        return ETIMEDOUT;
    }
    until_us = until_us < quic->deadline_us ? until_us : quic->deadline_us;
    struct pollfd watched = {.fd = quic->socket, .events = events};
    struct timespec left = timespec_of(until_us > time_us ? until_us - time_us : 0);
    return ppoll(&watched, 1, &left, NULL) < 0 && errno != EINTR ? errno : 0;
}

static bool send_datagram(struct quic *quic, const uint8_t *bytes, size_t size) {
    int code = 0;
    quic->hello_us = quic->hello_us ? quic->hello_us : now_us();
    while (!code && send(quic->socket, bytes, size, 0) < 0) {
        code = errno == EAGAIN ? wait_until(quic, POLLOUT, quic->deadline_us) : errno;
    }
    quic->sent_udp_bytes += (long)size;
    return !code || fail_system(quic, code);
}

/* If the end of the ServerHello is lost, nginx spends all that each probe allows it on Handshake
 * packets that we cannot read, and it takes many seconds to notice. A server knows from repeated
 * CRYPTO data that its Initial packets were lost (RFC 9002, section 6.2.3), but ngtcp2's probe has
 * only a PING. So the hello's first byte takes the place of a little of that probe's padding.
 * A server that has not begun its flight may just be signing, and would then send it all twice. */
int quic_seal(uint8_t *sealed, const ngtcp2_crypto_aead *aead, const ngtcp2_crypto_aead_ctx *key,
              const uint8_t *frames, size_t size, const uint8_t *nonce, size_t nonce_size,
              const uint8_t *header, size_t header_size) {
    static const uint8_t plain[QUIC_DATAGRAM_BYTES] = {FRAME_PING};
    static const uint8_t telling[QUIC_DATAGRAM_BYTES] = {FRAME_PING, FRAME_CRYPTO, 0, 1,
                                                         SSL3_MT_CLIENT_HELLO};
    bool tells = (*header & PACKET_TYPE_BITS) == PACKET_INITIAL && size > sizeof plain / 2 &&
                 size <= sizeof plain && memcmp(frames, plain, size) == 0 && writer->flight_begun;
    return ngtcp2_crypto_encrypt_cb(sealed, aead, key, tells ? telling : frames, size, nonce,
                                    nonce_size, header, header_size);
}

/* The next datagram's size, 0 if nothing is due, or an error of ngtcp2's. */
static ngtcp2_ssize write_datagram(struct quic *quic, uint8_t *bytes, size_t room) {
    ngtcp2_tstamp time_ns = now_ns();
    writer = quic;
    for (;;) {
        nghttp3_vec data[VECTORS];
        int64_t stream = -1;
        int fin = 0;
        nghttp3_ssize count =
            quic->request_stream < 0
                ? 0
                : nghttp3_conn_writev_stream(quic->http, &stream, &fin, data, VECTORS);
        if (count < 0) {
            return NGTCP2_ERR_CALLBACK_FAILURE;
        }
        ngtcp2_ssize taken = -1;
        uint32_t flags = NGTCP2_WRITE_STREAM_FLAG_MORE | (fin ? NGTCP2_WRITE_STREAM_FLAG_FIN : 0);
        ngtcp2_ssize size =
            ngtcp2_conn_writev_stream(quic->connection, NULL, NULL, bytes, room, &taken, flags,
                                      stream, (const ngtcp2_vec *)data, (size_t)count, time_ns);
        if (taken >= 0 && nghttp3_conn_add_write_offset(quic->http, stream, (size_t)taken) != 0) {
            return NGTCP2_ERR_CALLBACK_FAILURE;
        }
        if (size == NGTCP2_ERR_STREAM_DATA_BLOCKED) {
            nghttp3_conn_block_stream(quic->http, stream);
        } else if (size == NGTCP2_ERR_STREAM_SHUT_WR) {
            nghttp3_conn_shutdown_stream_write(quic->http, stream);
        } else if (size != NGTCP2_ERR_WRITE_MORE) {
            return size;
        }
    }
}

bool quic_flush(struct quic *quic) {
    uint8_t bytes[QUIC_DATAGRAM_BYTES];
    ngtcp2_ssize size = 0;
    while ((size = write_datagram(quic, bytes, sizeof bytes)) > 0) {
        if (!send_datagram(quic, bytes, (size_t)size)) {
            return false;
        }
    }
    return size == 0 || fail_ngtcp2(quic, (int)size);
}

/* nginx counts a datagram only if a packet in it decrypts, and answers only one that asks for an
 * acknowledgement. So the hello is spread over the datagrams, and zeros follow each packet, as
 * RFC 9000, section 14.1, allows. The last datagram takes what is left. */
bool quic_send_first_flight(struct quic *quic) {
    long count = (quic->padding_bytes + QUIC_DATAGRAM_BYTES - 1) / QUIC_DATAGRAM_BYTES;
    for (long sent = 1; sent < count; sent++) {
        uint8_t bytes[QUIC_DATAGRAM_BYTES] = {0};
        size_t room = INITIAL_OVERHEAD_BYTES + (size_t)(quic->sent_bytes / count);
        if (room >= sizeof bytes) {
            break;
        }
        ngtcp2_ssize size = write_datagram(quic, bytes, room);
        if (size <= 0) {
            return fail_ngtcp2(quic, size ? (int)size : NGTCP2_ERR_NOBUF);
        }
        if (!send_datagram(quic, bytes, sizeof bytes)) {
            return false;
        }
    }
    return quic_flush(quic);
}

static bool take(struct quic *quic, const uint8_t *bytes, size_t size) {
    int result =
        ngtcp2_conn_read_pkt(quic->connection, &quic->path.path, NULL, bytes, size, now_ns());
    return result == 0 || fail_ngtcp2(quic, result);
}

static bool receive(struct quic *quic) {
    static _Thread_local uint8_t bytes[UINT16_MAX];
    for (int reads = 0; reads < READS_A_STEP; reads++) {
        ssize_t size = recv(quic->socket, bytes, sizeof bytes, 0);
        if (size < 0) {
            return errno == EAGAIN || fail_system(quic, errno);
        }
        bool waited = !ngtcp2_conn_get_handshake_completed(quic->connection);
        bool taken = !size || take(quic, bytes, (size_t)size);
        quic->datagrams++;
        quic->received_udp_bytes += size;
        quic->flight_begun |= size > QUIC_DATAGRAM_BYTES / 2;
        /* Nothing that is behind it may hold up the Finished, or spoil a whole response. */
        if (!taken || quic->response.ended ||
            (waited && ngtcp2_conn_get_handshake_completed(quic->connection))) {
            return taken;
        }
    }
    return true;
}

bool quic_step(struct quic *quic) {
    if (!quic_flush(quic)) {
        return false;
    }
    long due_us = (long)(ngtcp2_conn_get_expiry(quic->connection) / NS_PER_US) + 1;
    int code = wait_until(quic, POLLIN, due_us);
    if (code) {
        return fail_system(quic, code);
    }
    if (!receive(quic)) {
        return false;
    }
    ngtcp2_tstamp time_ns = now_ns();
    int result = ngtcp2_conn_get_expiry(quic->connection) <= time_ns
                     ? ngtcp2_conn_handle_expiry(quic->connection, time_ns)
                     : 0;
    return result == 0 || fail_ngtcp2(quic, result);
}

/* The server forgets the connection at this. The attempt has ended, whatever becomes of it. */
void quic_send_farewell(struct quic *quic) {
    enum { CLOSING_TIMEOUTS = 3 }; /* RFC 9000, section 10.2. */
    ngtcp2_ssize size = quic->hello_us ? ngtcp2_conn_write_connection_close(
                                             quic->connection, NULL, NULL, quic->last_datagram,
                                             sizeof quic->last_datagram, &quic->farewell, now_ns())
                                       : 0;
    if (size > 0) {
        (void)send(quic->socket, quic->last_datagram, (size_t)size, 0);
        quic->last_bytes = (size_t)size;
        ngtcp2_conn_info info;
        ngtcp2_conn_get_conn_info(quic->connection, &info);
        quic->rtt_us = (long)(info.smoothed_rtt / NGTCP2_MICROSECONDS);
        quic->closing_us =
            (long)(CLOSING_TIMEOUTS * ngtcp2_conn_get_pto(quic->connection) / NGTCP2_MICROSECONDS);
    }
}
