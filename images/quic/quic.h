/* One QUIC connection of a client, with one HTTP/3 request. ngtcp2, nghttp3 and libssl make it. */
#ifndef PQTLS_QUIC_H
#define PQTLS_QUIC_H

#include <nghttp3/nghttp3.h>
#include <ngtcp2/ngtcp2_crypto.h>
#include <ngtcp2/ngtcp2_crypto_ossl.h>
#include <stdbool.h>

/* Every datagram that we send has at most the size that all paths carry (RFC 9000, section 14). The
 * window follows from it (RFC 9002, section 7.2). analysis/model/quic.py repeats both. */
enum { QUIC_DATAGRAM_BYTES = 1200, QUIC_INITIAL_WINDOW_BYTES = 10 * QUIC_DATAGRAM_BYTES };

struct quic_response {
    long status;       /* The final one, or 0. */
    long after_bytes;  /* Of the server's datagrams before the one that began the response. */
    long stream_bytes; /* With HTTP/3's frames. */
    long body_bytes;
    bool ended;
};

/* The caller sets the first group, and leaves the rest zero. */
struct quic {
    int socket; /* UDP, connected, and not blocking. */
    SSL *ssl;   /* New. Its application data and its message callback become ours. */
    long deadline_us;
    long padding_bytes; /* The first flight has at least this much, in whole datagrams. */
    long stream_window_bytes;

    long hello_us;       /* When the first datagram left. */
    long sent_bytes;     /* Of handshake messages, through each end's Finished. */
    long received_bytes; /* Both are libssl's counts. */
    long tickets, ticket_bytes;
    long datagrams;    /* The server's. */
    bool flight_begun; /* One of them was too large for an acknowledgement or a Retry. */
    bool retried;      /* The server has sent a Retry. */
    bool confirmed;    /* The server has said that it is done with the handshake. */
    /* UDP payload: all that has left, the part of it with the first hello, and all that came. */
    long sent_udp_bytes, first_flight_bytes, received_udp_bytes;
    struct quic_response response;
    /* Sees each handshake message too, if it is set. */
    void (*on_message)(bool sent, const unsigned char *bytes, size_t size);

    /* Once a call has returned false: an errno value, or else the text. */
    int code;
    char error[256];
    long alert; /* The server's TLS alert, or 0. */

    /* Once it is closed: the datagram that said so, how long to stay, and the round trip. */
    uint8_t last_datagram[QUIC_DATAGRAM_BYTES];
    size_t last_bytes;
    long closing_us, rtt_us;

    ngtcp2_conn *connection;
    ngtcp2_crypto_conn_ref reference;
    ngtcp2_crypto_ossl_ctx *crypto;
    ngtcp2_path_storage path;
    ngtcp2_ccerr farewell;
    nghttp3_conn *http;
    int64_t request_stream;
};

/* connection.c */

/* Does what can be done before the clock starts. `quic_close` must follow, whatever it returns. */
bool quic_prepare(struct quic *quic);
/* Returns once the client's Finished is written. Behind a certificate, it may not have left yet. */
bool quic_shake_hands(struct quic *quic);
void quic_close(struct quic *quic);

/* datagrams.c */

bool quic_fail(struct quic *quic, const char *error);
bool quic_send_first_flight(struct quic *quic);
/* Sends what is due, waits for a datagram or a timer, and deals with that. */
bool quic_step(struct quic *quic);
int quic_seal(uint8_t *sealed, const ngtcp2_crypto_aead *aead, const ngtcp2_crypto_aead_ctx *key,
              const uint8_t *frames, size_t size, const uint8_t *nonce, size_t nonce_size,
              const uint8_t *header, size_t header_size);
bool quic_flush(struct quic *quic);
void quic_send_farewell(struct quic *quic);

/* http3.c */

bool http3_prepare(struct quic *quic, ngtcp2_callbacks *callbacks);
/* Queues it. The steps that follow send it, and fill in `response`. */
bool http3_request(struct quic *quic, const char *method, const char *host, const char *path);

#endif
