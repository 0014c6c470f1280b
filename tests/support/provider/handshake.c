/*
 * handshake CLIENT_PROVIDER SERVER_PROVIDER THREADS GROUP SIGNATURE: TLS handshakes in memory, all
 * threads sharing two contexts and a key. Each end prefers the provider with the given property.
 * For each handshake, prints the group's code point and the provider that held each end's key
 * share.
 */
#include "harness.h"

#include <openssl/provider.h>
#include <openssl/ssl.h>
#include <pthread.h>

#define MAX_THREADS 64
#define HANDSHAKES_A_THREAD 3

static SSL_CTX *client_context, *server_context;

static X509 *self_signed(EVP_PKEY *key) {
    X509 *certificate = X509_new();
    REQUIRE(certificate != NULL);
    X509_NAME *name = X509_get_subject_name(certificate);
    REQUIRE(
        X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const uint8_t *)"server", -1, -1, 0));
    REQUIRE(X509_set_issuer_name(certificate, name) && X509_set_pubkey(certificate, key));
    REQUIRE(X509_gmtime_adj(X509_getm_notBefore(certificate), -3600) != NULL);
    REQUIRE(X509_gmtime_adj(X509_getm_notAfter(certificate), 3600) != NULL);
    REQUIRE(X509_sign(certificate, key, NULL) > 0);
    return certificate;
}

static SSL_CTX *new_context(const char *provider, const char *group, const char *signature) {
    char query[64];
    REQUIRE(snprintf(query, sizeof query, "?provider=%s", provider) < (int)sizeof query);
    SSL_CTX *context = SSL_CTX_new_ex(NULL, query, TLS_method());
    REQUIRE(context != NULL && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION));
    REQUIRE(SSL_CTX_set1_groups_list(context, group) &&
            SSL_CTX_set1_sigalgs_list(context, signature));
    REQUIRE(SSL_CTX_set_num_tickets(context, 0));
    SSL_CTX_set_max_cert_list(context, 0xffffff);
    return context;
}

static bool step(SSL *end) {
    int status = SSL_do_handshake(end);
    REQUIRE(status == 1 || SSL_want_read(end) || SSL_want_write(end));
    return status == 1;
}

static const char *provider_of(EVP_PKEY *key) {
    return OSSL_PROVIDER_get0_name(EVP_PKEY_get0_provider(key));
}

static void shake_hands(void) {
    SSL *client = SSL_new(client_context);
    SSL *server = SSL_new(server_context);
    BIO *client_side = NULL;
    BIO *server_side = NULL;
    REQUIRE(client != NULL && server != NULL && BIO_new_bio_pair(&client_side, 0, &server_side, 0));
    SSL_set_bio(client, client_side, client_side);
    SSL_set_bio(server, server_side, server_side);
    SSL_set_connect_state(client);
    SSL_set_accept_state(server);
    for (bool done = false; !done;) {
        done = step(client);
        done = step(server) && done;
    }
    EVP_PKEY *decapsulated_with = NULL;
    EVP_PKEY *encapsulated_to = NULL;
    REQUIRE(SSL_get_tmp_key(client, (void *)&decapsulated_with) &&
            SSL_get_peer_tmp_key(server, (void *)&encapsulated_to));
    printf("0x%04x %s %s\n", (unsigned)SSL_get_negotiated_group(client) & 0xffff,
           provider_of(decapsulated_with), provider_of(encapsulated_to));
    EVP_PKEY_free(decapsulated_with);
    EVP_PKEY_free(encapsulated_to);
    SSL_free(client);
    SSL_free(server);
}

static void *work([[maybe_unused]] void *argument) {
    for (int i = 0; i < HANDSHAKES_A_THREAD; i++)
        shake_hands();
    return NULL;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 6);
    long count = strtol(argv[3], NULL, 10);
    REQUIRE(count > 0 && count <= MAX_THREADS);
    client_context = new_context(argv[1], argv[4], argv[5]);
    server_context = new_context(argv[2], argv[4], argv[5]);
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, argv[5]);
    REQUIRE(key != NULL);
    X509 *certificate = self_signed(key);
    REQUIRE(SSL_CTX_use_cert_and_key(server_context, certificate, key, NULL, 1));
    REQUIRE(X509_STORE_add_cert(SSL_CTX_get_cert_store(client_context), certificate));
    SSL_CTX_set_verify(client_context, SSL_VERIFY_PEER, NULL);

    pthread_t threads[MAX_THREADS];
    for (long i = 0; i < count; i++)
        REQUIRE(pthread_create(&threads[i], NULL, work, NULL) == 0);
    for (long i = 0; i < count; i++)
        REQUIRE(pthread_join(threads[i], NULL) == 0);
    X509_free(certificate);
    EVP_PKEY_free(key);
    SSL_CTX_free(client_context);
    SSL_CTX_free(server_context);
    return 0;
}
