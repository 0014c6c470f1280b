/* Runs the handshake over QUIC, and closes. It sends no request. */
#include "../meter/clock.h"
#include "../quic/quic.h"
#include "audit.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

enum { STREAM_WINDOW_BYTES = 1 << 16 }; /* For the settings that a server may send unasked. */

static bool connect_socket(struct quic *quic, const struct request *request) {
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                                   .ai_socktype = SOCK_DGRAM};
    struct addrinfo *peer = NULL;
    int code = getaddrinfo(request->address, request->port, &hints, &peer);
    if (code) {
        return quic_fail(quic, gai_strerror(code));
    }
    quic->socket = socket(peer->ai_family, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    bool connected =
        quic->socket >= 0 && connect(quic->socket, peer->ai_addr, peer->ai_addrlen) == 0;
    quic->code = connected ? 0 : errno;
    freeaddrinfo(peer);
    return connected;
}

static const char *failure_of(const struct quic *quic) {
    if (quic->code == ETIMEDOUT) {
        return "silence";
    }
    if (quic->code && !quic->datagrams) { /* ICMP tells of a closed port. */
        return "unreached";
    }
    return quic->alert ? "alert" : "error";
}

static void report_failure(const struct quic *quic) {
    report_text("ending", failure_of(quic));
    report("alert", quic->alert);
    report_text("alert_name", quic->alert ? SSL_alert_desc_string_long((int)quic->alert) : NULL);
    if (quic->code) {
        report_text("error", strerrordesc_np(quic->code));
    } else {
        /* It may quote the server, whose line breaks must not become lines of this report. */
        report_hex("error_hex", (const unsigned char *)quic->error, (long)strlen(quic->error));
    }
}

void run_over_quic(SSL *ssl, const struct request *request) {
    bool spread = strcmp(request->cut, "datagrams") == 0;
    struct quic quic = {.socket = -1,
                        .ssl = ssl,
                        .deadline_us = now_us() + request->timeout_ms * 1000,
                        .padding_bytes = spread ? 2L * QUIC_DATAGRAM_BYTES : 0,
                        .stream_window_bytes = STREAM_WINDOW_BYTES,
                        .on_message = note_message};
    if (connect_socket(&quic, request) && quic_prepare(&quic) && quic_shake_hands(&quic)) {
        report_text("ending", "done");
        report("server_bytes", quic.received_bytes);
        report_session(ssl);
    } else {
        report_failure(&quic);
    }
    report("first_flight_bytes", quic.first_flight_bytes);
    report("received_bytes", quic.received_udp_bytes);
    report("retry_packet", quic.retried);
    quic_close(&quic);
    if (quic.socket >= 0) {
        (void)close(quic.socket);
    }
}
