#include "context.h"
#include "connection.h"

#include <arpa/inet.h>
#include <openssl/err.h>

/* All that a Certificate message can hold. The default, 100 kB, is less than one UOV key. */
static const long MAX_CERTIFICATE_BYTES = 0xffffff;

bool is_address(const char *host_name) {
    struct in6_addr address;
    return inet_pton(AF_INET, host_name, &address) == 1 ||
           inet_pton(AF_INET6, host_name, &address) == 1;
}

static void log_key(const SSL *ssl, const char *line) {
    /* The stream's error flag is checked when it is closed. */
    (void)fprintf(SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl)), "%s\n", line);
}

static bool set_trust(SSL_CTX *context, const struct batch *batch) {
    X509_VERIFY_PARAM *checks = SSL_CTX_get0_param(context);
    SSL_CTX_set_max_cert_list(context, MAX_CERTIFICATE_BYTES);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    /* A user's chain may come without its root: then its last certificate is the trusted one. */
    return SSL_CTX_load_verify_file(context, batch->root) &&
           X509_VERIFY_PARAM_set_flags(checks, X509_V_FLAG_PARTIAL_CHAIN) &&
           (is_address(batch->host_name)
                ? X509_VERIFY_PARAM_set1_ip_asc(checks, batch->host_name)
                : X509_VERIFY_PARAM_set1_host(checks, batch->host_name, 0));
}

static bool set_identity(SSL_CTX *context, const struct batch *batch) {
    if (!batch->identity) {
        return true;
    }
    /* Or libssl would look for the certificate's issuer in every handshake. */
    SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
    return batch->client_sigalg &&
           SSL_CTX_set1_client_sigalgs_list(context, batch->client_sigalg) &&
           SSL_CTX_use_certificate_file(context, batch->identity, SSL_FILETYPE_PEM) == 1 &&
           SSL_CTX_use_PrivateKey_file(context, batch->identity, SSL_FILETYPE_PEM) == 1;
}

static bool set_compression(SSL_CTX *context, const struct batch *batch) {
    int zlib = TLSEXT_comp_cert_zlib;
    SSL_CTX_set_options(context, SSL_OP_NO_TX_CERTIFICATE_COMPRESSION);
    if (!batch->compressed) {
        SSL_CTX_set_options(context, SSL_OP_NO_RX_CERTIFICATE_COMPRESSION);
        return true;
    }
    return SSL_CTX_set1_cert_comp_preference(context, &zlib, 1);
}

SSL_CTX *context_new(const struct batch *batch, FILE *key_log, struct attempt *failure) {
    ERR_clear_error();
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) ||
        !SSL_CTX_set1_groups_list(context, batch->group) ||
        !SSL_CTX_set1_sigalgs_list(context, batch->sigalg) ||
        (batch->suite && !SSL_CTX_set_ciphersuites(context, batch->suite)) ||
        !set_trust(context, batch) || !set_identity(context, batch) ||
        !set_compression(context, batch) || !SSL_CTX_set_app_data(context, key_log)) {
        fail_openssl(failure, "setup");
        SSL_CTX_free(context);
        return NULL;
    }
    /* This drops only TLS 1.2's extension. A batch that resumes holds its session itself. */
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_keylog_callback(context, log_key);
    return context;
}
