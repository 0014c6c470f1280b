#include "over_quic.h"
#include "../quic/quic.h"
#include "http.h"

#include <errno.h>

/* Twice the largest response, so that flow control never holds the lab's server back. */
enum { LAB_WINDOW_BYTES = 32 << 20, HTTP_OK = 200 };

static bool note_failure(const struct connection *connection, const struct quic *quic,
                         const char *stage) {
    long verdict = SSL_get_verify_result(connection->ssl);
    if (verdict != X509_V_OK) {
        return fail(connection->attempt, "verify", X509_verify_cert_error_string(verdict));
    }
    return quic->code ? fail_system(connection->attempt, stage, quic->code)
                      : fail(connection->attempt, stage, quic->error);
}

static bool shake_hands(struct connection *connection, struct quic *quic) {
    struct attempt *attempt = connection->attempt;
    start_clock(connection);
    quic->deadline_us = connection->deadline_us;
    long cpu_before_us = clock_us(CLOCK_THREAD_CPUTIME_ID);
    bool done = quic_shake_hands(quic);
    attempt->cpu_us = clock_us(CLOCK_THREAD_CPUTIME_ID) - cpu_before_us;
    attempt->hello_us = quic->hello_us ? quic->hello_us - attempt->start_us : -1;
    if (!done) {
        return note_failure(connection, quic, quic->datagrams ? "handshake" : "udp");
    }
    attempt->connect_us = now_us() - attempt->start_us;
    attempt->connect_wait_us = waited_us(connection);
    attempt->sent_bytes = quic->sent_bytes;
    attempt->received_bytes = quic->received_bytes;
    return true;
}

static bool judge_lab_response(const struct connection *connection,
                               const struct quic_response *response) {
    char status[sizeof "HTTP/3 1000"];
    (void)snprintf(status, sizeof status, "HTTP/3 %d", (int)(response->status % 1000));
    if (response->status != HTTP_OK) {
        return fail(connection->attempt, "http", status);
    }
    connection->attempt->response_bytes = response->stream_bytes;
    return response->body_bytes == (connection->header_only ? 0 : connection->setup->body_bytes) ||
           fail(connection->attempt, "body", "the response is not of the size that was asked");
}

/* Of a server that is not the lab's, the status is enough. */
static bool fetch(const struct connection *connection, struct quic *quic) {
    const struct setup *setup = connection->setup;
    const struct quic_response *response = &quic->response;
    bool of_lab = setup->reply == REPLY_LAB;
    bool alive = http3_request(quic, method_of(connection), host_of(setup), setup->path);
    while (!response->ended && (of_lab || !response->status)) {
        if (!alive) {
            return note_failure(connection, quic, response->stream_bytes ? "body" : "http");
        }
        alive = quic_step(quic);
    }
    connection->attempt->response_wait_us = waited_us(connection);
    if (of_lab) {
        return judge_lab_response(connection, response);
    }
    connection->attempt->response_from = response->after_bytes;
    connection->attempt->http_status = response->status;
    return true;
}

/* The server's verdict on the client's Finished comes later. The attempt has succeeded anyway. */
static bool await_verdict(struct quic *quic) {
    long soon_us = now_us() + FOREIGN_US;
    quic->deadline_us = soon_us < quic->deadline_us ? soon_us : quic->deadline_us;
    while (!quic->confirmed && quic_step(quic)) {
    }
    return true;
}

/* Unlike in TCP, a ticket that was lost does not hold the response back. */
static bool await_tickets(const struct connection *connection, struct quic *quic, bool to_resume) {
    while (quic->tickets < (to_resume ? 1 : connection->setup->tickets)) {
        if (!quic_step(quic)) {
            return note_failure(connection, quic, to_resume ? "ticket" : "tickets");
        }
    }
    return true;
}

bool converse_over_quic(struct connection *connection, union address server, bool for_ticket) {
    const struct setup *setup = connection->setup;
    struct attempt *attempt = connection->attempt;
    socklen_t length = set_port(&server, setup->port);
    if (connect(connection->socket, &server.any, length) != 0) {
        return fail_system(attempt, "udp", errno);
    }
    struct quic quic = {.socket = connection->socket,
                        .ssl = connection->ssl,
                        .padding_bytes = setup->padding_bytes,
                        .stream_window_bytes =
                            setup->reply == REPLY_LAB ? LAB_WINDOW_BYTES : FOREIGN_BYTES};
    bool done = (quic_prepare(&quic) || note_failure(connection, &quic, "setup")) &&
                shake_hands(connection, &quic) &&
                (setup->reply == REPLY_NONE ? await_verdict(&quic) : fetch(connection, &quic)) &&
                await_tickets(connection, &quic, for_ticket);
    if (setup->reply != REPLY_LAB) {
        attempt->ticket_bytes = quic.ticket_bytes;
        attempt->alert = quic.alert ? quic.alert : -1;
    }
    quic_close(&quic);
    struct farewell *farewell = &attempt->farewell;
    if (done && connection->turn->lossy && quic.last_bytes <= sizeof farewell->datagram) {
        *farewell = (struct farewell){.size = quic.last_bytes, .wait_us = quic.closing_us};
        long trip_us = connection->turn->trip_us;
        farewell->crossed_us =
            clock_us(CLOCK_REALTIME) + (quic.rtt_us > trip_us ? quic.rtt_us : trip_us);
        memcpy(farewell->datagram, quic.last_datagram, quic.last_bytes);
    }
    return done;
}
