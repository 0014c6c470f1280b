/* What the ClientHello holds. OpenSSL writes all of it. */
#include "audit.h"

#include <arpa/inet.h>
#include <string.h>

/* A type that RFC 8701 reserves for servers to ignore, as Chromium sends. OpenSSL puts it before
 * its own extensions, so the server's name comes late, as it often does in a browser's hello. */
enum { FILLER_TYPE = 0x1a1a, MAX_FILLER_BYTES = 4096 };

static size_t filler_bytes;

static int add_filler([[maybe_unused]] SSL *ssl, [[maybe_unused]] unsigned type,
                      const unsigned char **bytes, size_t *size, [[maybe_unused]] int *alert,
                      [[maybe_unused]] void *argument) {
    static const unsigned char zeros[MAX_FILLER_BYTES];
    *bytes = zeros;
    *size = filler_bytes;
    return 1;
}

static bool is_address(const char *name) {
    struct in6_addr address;
    return inet_pton(AF_INET, name, &address) == 1 || inet_pton(AF_INET6, name, &address) == 1;
}

SSL *offer_connection(SSL_CTX *context, const struct request *request) {
    SSL *ssl = SSL_new(context);
    if (!ssl) {
        return NULL;
    }
    SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_connect_state(ssl);
    if (!SSL_get_rbio(ssl) || !SSL_get_wbio(ssl) || !SSL_set1_host(ssl, request->name) ||
        (!is_address(request->name) && !SSL_set_tlsext_host_name(ssl, request->name))) {
        SSL_free(ssl);
        return NULL;
    }
    return ssl;
}

/* Has OpenSSL write a hello that is never sent, to see how much is missing. */
static bool fill_hello(SSL_CTX *context, const struct request *request) {
    if (!SSL_CTX_add_client_custom_ext(context, FILLER_TYPE, add_filler, NULL, NULL, NULL, NULL)) {
        return false;
    }
    SSL *trial = offer_connection(context, request);
    bool written = trial && SSL_get_error(trial, SSL_do_handshake(trial)) == SSL_ERROR_WANT_READ;
    long missing = written ? request->hello_bytes - BIO_pending(SSL_get_wbio(trial)) : 0;
    SSL_free(trial);
    filler_bytes = missing > 0 ? (size_t)missing : 0;
    return written && filler_bytes <= MAX_FILLER_BYTES;
}

SSL_CTX *offer_context(const struct request *request) {
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (!context) {
        return NULL;
    }
    SSL_CTX_set_options(context, SSL_OP_NO_RX_CERTIFICATE_COMPRESSION);
    /* The chain is verified and the result reported, but a bad one does not end the handshake. */
    SSL_CTX_set_verify(context, SSL_VERIFY_NONE, NULL);
    int oldest = strcmp(request->versions, "1.3") == 0 ? TLS1_3_VERSION : TLS1_2_VERSION;
    if (!SSL_CTX_set_min_proto_version(context, oldest) ||
        !SSL_CTX_set1_groups_list(context, request->groups) ||
        !SSL_CTX_set1_sigalgs_list(context, request->signatures) ||
        !SSL_CTX_load_verify_file(context, request->roots) ||
        !X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN) ||
        (request->hello_bytes && !fill_hello(context, request))) {
        SSL_CTX_free(context);
        return NULL;
    }
    return context;
}
