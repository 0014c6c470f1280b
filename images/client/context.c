#include "context.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <string.h>

/* All that a Certificate message can hold. The default, 100 kB, is less than one UOV key. */
static const long MAX_CERTIFICATE_BYTES = 0xffffff;

static bool is_address(const char *host_name) {
    struct in6_addr address;
    return inet_pton(AF_INET, host_name, &address) == 1 ||
           inet_pton(AF_INET6, host_name, &address) == 1;
}

static void log_key(const SSL *ssl, const char *line) {
    FILE **key_log = (FILE **)SSL_CTX_get_ex_data(SSL_get_SSL_CTX(ssl), 0);
    /* The stream's error flag is checked when it is closed. */
    (void)fprintf(*key_log, "%s\n", line);
}

/* A real server's response, cookies and all, must not decrypt from the evidence. No later secret
 * can be derived from these two: RFC 8446, section 7.1. */
static void log_handshake_key(const SSL *ssl, const char *line) {
    if (strstr(line, "_HANDSHAKE_TRAFFIC_SECRET ")) {
        log_key(ssl, line);
    }
}

/* Notes what the capture cannot show without the later secrets. */
static void note_message(int sent, int version, int kind, const void *bytes, size_t size, SSL *ssl,
                         void *unused) {
    (void)version;
    (void)unused;
    struct attempt *attempt = SSL_get_app_data(ssl);
    const unsigned char *byte = bytes;
    if (!sent && kind == SSL3_RT_HEADER && size == SSL3_RT_HEADER_LENGTH) {
        attempt->record_bytes = SSL3_RT_HEADER_LENGTH + (byte[3] << 8) + byte[4];
    } else if (!sent && kind == SSL3_RT_HANDSHAKE && size && byte[0] == SSL3_MT_NEWSESSION_TICKET) {
        attempt->ticket_bytes += (long)size;
    } else if (!sent && kind == SSL3_RT_ALERT && size == 2 && byte[1] && attempt->alert < 0) {
        attempt->alert = byte[1];
    }
}

static bool set_trust(SSL_CTX *context, const struct setup *setup) {
    X509_VERIFY_PARAM *checks = SSL_CTX_get0_param(context);
    SSL_CTX_set_max_cert_list(context, MAX_CERTIFICATE_BYTES);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    /* A user's chain may come without its root: then its top certificate is the trusted one.
     * An empty host name turns that check off: X509_VERIFY_PARAM_set1_host(3). */
    return SSL_CTX_load_verify_file(context, setup->root) &&
           X509_VERIFY_PARAM_set_flags(checks, X509_V_FLAG_PARTIAL_CHAIN) &&
           (is_address(setup->host_name)
                ? X509_VERIFY_PARAM_set1_ip_asc(checks, setup->host_name)
                : X509_VERIFY_PARAM_set1_host(checks, setup->host_name, 0));
}

static bool set_identity(SSL_CTX *context, const struct setup *setup) {
    if (!setup->identity) {
        return true;
    }
    /* Or libssl would look for the certificate's issuer in every handshake. */
    SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
    return setup->client_sigalg &&
           SSL_CTX_set1_client_sigalgs_list(context, setup->client_sigalg) &&
           SSL_CTX_use_certificate_chain_file(context, setup->identity) == 1 &&
           SSL_CTX_use_PrivateKey_file(context, setup->identity, SSL_FILETYPE_PEM) == 1;
}

static bool set_compression(SSL_CTX *context, const struct setup *setup) {
    int zlib = TLSEXT_comp_cert_zlib;
    if (!setup->compressed) {
        SSL_CTX_set_options(context, SSL_OP_NO_TX_CERTIFICATE_COMPRESSION);
        SSL_CTX_set_options(context, SSL_OP_NO_RX_CERTIFICATE_COMPRESSION);
        return true;
    }
    return SSL_CTX_set1_cert_comp_preference(context, &zlib, 1);
}

static bool narrow_offer(SSL_CTX *context, const struct setup *setup) {
    /* This drops only TLS 1.2's extension. A setup that resumes holds its session itself. */
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
    return SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
           SSL_CTX_set1_groups_list(context, setup->group) &&
           SSL_CTX_set1_sigalgs_list(context, setup->sigalg) &&
           (!setup->suite || SSL_CTX_set_ciphersuites(context, setup->suite)) &&
           set_compression(context, setup);
}

/* With no provider but OpenSSL's own, whose signature schemes would else be offered too. Its own
 * certificate is never compressed, as in every other cell. That option leaves the hello alone. */
static SSL_CTX *as_shipped(void) {
    static OSSL_LIB_CTX *plain;
    plain = plain ? plain : OSSL_LIB_CTX_new();
    SSL_CTX *context = plain ? SSL_CTX_new_ex(plain, NULL, TLS_client_method()) : NULL;
    if (context) {
        SSL_CTX_set_options(context, SSL_OP_NO_TX_CERTIFICATE_COMPRESSION);
    }
    return context;
}

SSL_CTX *context_new(const struct setup *setup, FILE **key_log, struct attempt *failure) {
    ERR_clear_error();
    bool narrow = strcmp(setup->group, "default") != 0;
    SSL_CTX *context = narrow ? SSL_CTX_new(TLS_client_method()) : as_shipped();
    if (!context || (narrow && !narrow_offer(context, setup)) || !set_trust(context, setup) ||
        !set_identity(context, setup) || !SSL_CTX_set_ex_data(context, 0, (void *)key_log)) {
        fail_openssl(failure, "setup");
        SSL_CTX_free(context);
        return NULL;
    }
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_keylog_callback(context, setup->reply == REPLY_LAB ? log_key : log_handshake_key);
    if (setup->reply != REPLY_LAB) {
        SSL_CTX_set_msg_callback(context, note_message);
    }
    return context;
}

/* A copy, as libssl spends the session that it is given, and lanes share this one. */
static bool offer_session(SSL *ssl, const SSL_SESSION *session) {
    SSL_SESSION *copy = SSL_SESSION_dup(session);
    bool offered = copy && SSL_set_session(ssl, copy);
    SSL_SESSION_free(copy);
    return offered;
}

bool context_begin(struct connection *connection, SSL_CTX *context, const SSL_SESSION *session) {
    const char *host_name = connection->setup->host_name;
    SSL *ssl = connection->ssl = SSL_new(context);
    /* An address is no server name: RFC 6066, section 3. */
    if (!ssl || !(connection->setup->quic || SSL_set_fd(ssl, connection->socket)) ||
        !SSL_set_app_data(ssl, connection->attempt) ||
        (*host_name && !is_address(host_name) && !SSL_set_tlsext_host_name(ssl, host_name)) ||
        (session && !offer_session(ssl, session))) {
        return fail_openssl(connection->attempt, "setup");
    }
    return true;
}

SSL_SESSION *context_keep_session(const struct connection *connection) {
    const SSL_SESSION *session = SSL_get_session(connection->ssl);
    if (!session || !SSL_SESSION_has_ticket(session)) {
        fail(connection->attempt, "ticket", "the server sent no ticket");
        return NULL;
    }
    if (connection->setup->early_data && !SSL_SESSION_get_max_early_data(session)) {
        fail(connection->attempt, "ticket", "the server's ticket allows no early data");
        return NULL;
    }
    SSL_SESSION *copy = SSL_SESSION_dup(session);
    if (!copy) {
        fail_openssl(connection->attempt, "ticket");
    }
    return copy;
}
