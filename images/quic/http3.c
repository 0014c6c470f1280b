/* The request and its response: joins nghttp3 to ngtcp2's streams. */
#include "quic.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_FINAL_STATUS = 200 }; /* Interim responses may come first: RFC 9114, section 4.1. */

static int outcome(struct quic *quic, nghttp3_ssize result) {
    if (result >= 0) {
        return 0;
    }
    (void)quic_fail(quic, nghttp3_strerror((int)result));
    return NGTCP2_ERR_CALLBACK_FAILURE;
}

/* The windows are never widened. They hold all that an attempt wants to read. */
static int read_stream([[maybe_unused]] ngtcp2_conn *connection, uint32_t flags, int64_t stream,
                       [[maybe_unused]] uint64_t offset, const uint8_t *bytes, size_t size,
                       void *argument, [[maybe_unused]] void *of_stream) {
    struct quic *quic = argument;
    if (stream == quic->request_stream) {
        struct quic_response *response = &quic->response;
        response->after_bytes =
            response->stream_bytes ? response->after_bytes : quic->received_udp_bytes;
        response->stream_bytes += (long)size;
    }
    int fin = (flags & NGTCP2_STREAM_DATA_FLAG_FIN) != 0;
    return outcome(quic, nghttp3_conn_read_stream(quic->http, stream, bytes, size, fin));
}

static int note_reset([[maybe_unused]] ngtcp2_conn *connection, int64_t stream,
                      [[maybe_unused]] uint64_t final_bytes, [[maybe_unused]] uint64_t code,
                      void *argument, [[maybe_unused]] void *of_stream) {
    struct quic *quic = argument;
    if (stream != quic->request_stream || quic->response.ended) {
        return 0;
    }
    (void)quic_fail(quic, "the server cancelled the request");
    return NGTCP2_ERR_CALLBACK_FAILURE;
}

static int unblock([[maybe_unused]] ngtcp2_conn *connection, int64_t stream,
                   [[maybe_unused]] uint64_t most_bytes, void *argument,
                   [[maybe_unused]] void *of_stream) {
    struct quic *quic = argument;
    return outcome(quic, nghttp3_conn_unblock_stream(quic->http, stream));
}

static int read_field([[maybe_unused]] nghttp3_conn *http, [[maybe_unused]] int64_t stream,
                      int32_t token, [[maybe_unused]] nghttp3_rcbuf *name, nghttp3_rcbuf *value,
                      [[maybe_unused]] uint8_t flags, void *quic,
                      [[maybe_unused]] void *of_stream) {
    if (token == NGHTTP3_QPACK_TOKEN__STATUS) {
        long status = strtol((const char *)nghttp3_rcbuf_get_buf(value).base, NULL, 10);
        ((struct quic *)quic)->response.status = status >= FIRST_FINAL_STATUS ? status : 0;
    }
    return 0;
}

static int read_body([[maybe_unused]] nghttp3_conn *http, [[maybe_unused]] int64_t stream,
                     [[maybe_unused]] const uint8_t *bytes, size_t size, void *quic,
                     [[maybe_unused]] void *of_stream) {
    ((struct quic *)quic)->response.body_bytes += (long)size;
    return 0;
}

static int note_end([[maybe_unused]] nghttp3_conn *http, [[maybe_unused]] int64_t stream,
                    void *quic, [[maybe_unused]] void *of_stream) {
    ((struct quic *)quic)->response.ended = true;
    return 0;
}

/* Before the handshake, since a server may open its streams along with its Finished. */
bool http3_prepare(struct quic *quic, ngtcp2_callbacks *callbacks) {
    const nghttp3_callbacks own = {
        .recv_header = read_field, .recv_data = read_body, .end_stream = note_end};
    nghttp3_settings settings;
    nghttp3_settings_default(&settings);
    callbacks->recv_stream_data = read_stream;
    callbacks->stream_reset = note_reset;
    callbacks->extend_max_stream_data = unblock;
    quic->request_stream = -1;
    return nghttp3_conn_client_new(&quic->http, &own, &settings, NULL, quic) == 0;
}

static nghttp3_nv field(const char *name, const char *value) {
    return (nghttp3_nv){(const uint8_t *)name, (const uint8_t *)value, strlen(name), strlen(value),
                        NGHTTP3_NV_FLAG_NONE};
}

bool http3_request(struct quic *quic, const char *method, const char *host, const char *path) {
    char authority[UINT8_MAX + sizeof "[]"];
    (void)snprintf(authority, sizeof authority, strchr(host, ':') ? "[%.255s]" : "%.255s", host);
    const nghttp3_nv fields[] = {field(":method", method), field(":scheme", "https"),
                                 field(":authority", authority), field(":path", path)};
    int64_t control = 0, encoder = 0, decoder = 0;
    if (ngtcp2_conn_open_uni_stream(quic->connection, &control, NULL) != 0 ||
        ngtcp2_conn_open_uni_stream(quic->connection, &encoder, NULL) != 0 ||
        ngtcp2_conn_open_uni_stream(quic->connection, &decoder, NULL) != 0 ||
        ngtcp2_conn_open_bidi_stream(quic->connection, &quic->request_stream, NULL) != 0) {
        return quic_fail(quic, "the server allows too few streams for HTTP/3");
    }
    return !outcome(quic, nghttp3_conn_bind_control_stream(quic->http, control)) &&
           !outcome(quic, nghttp3_conn_bind_qpack_streams(quic->http, encoder, decoder)) &&
           !outcome(quic, nghttp3_conn_submit_request(quic->http, quic->request_stream, fields,
                                                      sizeof fields / sizeof *fields, NULL, NULL));
}
