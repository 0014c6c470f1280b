/* Sets a connection up, runs its handshake, and ends it. */
#include "../meter/clock.h"
#include "quic.h"

#include <errno.h>
#include <openssl/rand.h>
#include <pthread.h>

enum {
    /* As in Chromium: the server's first id has 8 bytes, and the client needs none. */
    FIRST_ID_BYTES = 8,
    SERVER_STREAMS = 3, /* HTTP/3's control stream and QPACK's two. */
    /* A server forgets us after this, if our close is lost. It is part of the ClientHello, whose
     * size must not depend on the link. */
    IDLE_S = 300,
    CONNECTION_WINDOW_BYTES = 1 << 29,
};

static void fill_random(uint8_t *bytes, size_t size, [[maybe_unused]] const ngtcp2_rand_ctx *of) {
    if (RAND_bytes(bytes, (int)size) != 1) {
        abort();
    }
}

/* A client without an id is never asked for another. */
static int no_new_id([[maybe_unused]] ngtcp2_conn *connection, [[maybe_unused]] ngtcp2_cid *id,
                     [[maybe_unused]] uint8_t *token, [[maybe_unused]] size_t size,
                     [[maybe_unused]] void *quic) {
    return NGTCP2_ERR_CALLBACK_FAILURE;
}

/* `quic_shake_hands` has made the hello already, because the padding depends on its size. */
static int hello_is_made([[maybe_unused]] ngtcp2_conn *connection, [[maybe_unused]] void *quic) {
    return 0;
}

static int note_retry(ngtcp2_conn *connection, const ngtcp2_pkt_hd *header, void *quic) {
    ((struct quic *)quic)->retried = true;
    return ngtcp2_crypto_recv_retry_cb(connection, header, quic);
}

static int note_confirmation([[maybe_unused]] ngtcp2_conn *connection, void *quic) {
    ((struct quic *)quic)->confirmed = true;
    return 0;
}

static void count_message(int sent, [[maybe_unused]] int version, int kind, const void *bytes,
                          size_t size, [[maybe_unused]] SSL *ssl, void *argument) {
    struct quic *quic = argument;
    if (kind != SSL3_RT_HANDSHAKE || !size) {
        return;
    }
    if (*(const unsigned char *)bytes == SSL3_MT_NEWSESSION_TICKET) {
        quic->tickets++;
        quic->ticket_bytes += (long)size;
    } else {
        *(sent ? &quic->sent_bytes : &quic->received_bytes) += (long)size;
    }
    if (quic->on_message) {
        quic->on_message(sent, bytes, size);
    }
}

static ngtcp2_conn *connection_of(ngtcp2_crypto_conn_ref *reference) {
    return ((struct quic *)reference->user_data)->connection;
}

static void fetch_ciphers(void) {
    (void)ngtcp2_crypto_ossl_init(); /* It only saves time, and cannot fail. */
}

static bool prepare_tls(struct quic *quic) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    quic->reference = (ngtcp2_crypto_conn_ref){connection_of, quic};
    SSL_set_connect_state(quic->ssl);
    SSL_set_msg_callback(quic->ssl, count_message);
    SSL_set_msg_callback_arg(quic->ssl, quic);
    return pthread_once(&once, fetch_ciphers) == 0 &&
           SSL_set_app_data(quic->ssl, &quic->reference) &&
           SSL_set_min_proto_version(quic->ssl, TLS1_3_VERSION) &&
           SSL_set_alpn_protos(quic->ssl, (const unsigned char *)"\2h3", 3) == 0 &&
           ngtcp2_crypto_ossl_configure_client_session(quic->ssl) == 0 &&
           ngtcp2_crypto_ossl_ctx_new(&quic->crypto, quic->ssl) == 0;
}

static bool find_path(struct quic *quic) {
    ngtcp2_path *path = &quic->path.path;
    ngtcp2_path_storage_zero(&quic->path);
    path->local.addrlen = path->remote.addrlen = sizeof(ngtcp2_sockaddr_union);
    return getsockname(quic->socket, path->local.addr, &path->local.addrlen) == 0 &&
           getpeername(quic->socket, path->remote.addr, &path->remote.addrlen) == 0;
}

bool quic_prepare(struct quic *quic) {
    ngtcp2_callbacks callbacks = {
        .client_initial = hello_is_made,
        .recv_crypto_data = ngtcp2_crypto_recv_crypto_data_cb,
        .encrypt = quic_seal,
        .decrypt = ngtcp2_crypto_decrypt_cb,
        .hp_mask = ngtcp2_crypto_hp_mask_cb,
        .recv_retry = note_retry,
        .handshake_confirmed = note_confirmation,
        .rand = fill_random,
        .get_new_connection_id = no_new_id,
        .update_key = ngtcp2_crypto_update_key_cb,
        .delete_crypto_aead_ctx = ngtcp2_crypto_delete_crypto_aead_ctx_cb,
        .delete_crypto_cipher_ctx = ngtcp2_crypto_delete_crypto_cipher_ctx_cb,
        .get_path_challenge_data = ngtcp2_crypto_get_path_challenge_data_cb,
    };
    ngtcp2_settings settings;
    ngtcp2_settings_default(&settings);
    settings.initial_ts = (ngtcp2_tstamp)clock_ns(CLOCK_MONOTONIC);
    settings.max_tx_udp_payload_size = QUIC_DATAGRAM_BYTES;
    settings.no_pmtud = true;

    ngtcp2_transport_params parameters;
    ngtcp2_transport_params_default(&parameters);
    parameters.initial_max_streams_uni = SERVER_STREAMS;
    parameters.initial_max_stream_data_uni = quic->stream_window_bytes;
    parameters.initial_max_stream_data_bidi_local = quic->stream_window_bytes;
    parameters.initial_max_data = CONNECTION_WINDOW_BYTES;
    parameters.max_idle_timeout = IDLE_S * NGTCP2_SECONDS;

    ngtcp2_cid servers = {.datalen = FIRST_ID_BYTES}, own = {0};
    fill_random(servers.data, servers.datalen, NULL);
    ngtcp2_ccerr_set_application_error(&quic->farewell, NGHTTP3_H3_NO_ERROR, NULL, 0);
    if (!find_path(quic)) {
        quic->code = errno;
        return false;
    }
    if (!prepare_tls(quic) || !http3_prepare(quic, &callbacks) ||
        ngtcp2_conn_client_new(&quic->connection, &servers, &own, &quic->path.path,
                               NGTCP2_PROTO_VER_V1, &callbacks, &settings, &parameters, NULL,
                               quic) != 0) {
        return quic_fail(quic, "out of memory");
    }
    ngtcp2_conn_set_tls_native_handle(quic->connection, quic->crypto);
    return true;
}

bool quic_shake_hands(struct quic *quic) {
    if (ngtcp2_crypto_client_initial_cb(quic->connection, quic) != 0) {
        return quic_fail(quic, NULL);
    }
    bool alive = quic_send_first_flight(quic);
    quic->first_flight_bytes = quic->sent_udp_bytes;
    while (alive && !ngtcp2_conn_get_handshake_completed(quic->connection)) {
        alive = quic_step(quic);
    }
    return alive && quic_flush(quic);
}

void quic_close(struct quic *quic) {
    quic_send_farewell(quic);
    /* Or freeing the SSL would call ngtcp2. Without a shutdown, libssl would spoil its session. */
    (void)SSL_set_app_data(quic->ssl, NULL);
    SSL_set_msg_callback(quic->ssl, NULL);
    SSL_set_shutdown(quic->ssl, SSL_SENT_SHUTDOWN);
    nghttp3_conn_del(quic->http);
    ngtcp2_conn_del(quic->connection);
    ngtcp2_crypto_ossl_ctx_del(quic->crypto);
}
