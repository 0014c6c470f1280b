/* pqtls-compress CHAIN: asks libssl what zlib makes of a PEM chain (RFC 8879).
 *
 * Prints two numbers: 1 if a server would send the chain compressed, else 0; and the size of the
 * CompressedCertificate message, which libssl can work out even for a chain that it will not send.
 */
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdio.h>

/* The message's header, the algorithm, and the two lengths. */
enum { FRAMING_BYTES = 4 + 2 + 3 + 3 };

int main(int argc, char **argv) {
    if (argc != 2) {
        (void)fputs("usage: pqtls-compress CHAIN\n", stderr);
        return 2;
    }
    unsigned char *data = NULL;
    size_t original_bytes = 0;
    size_t bytes = 0;
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (context && SSL_CTX_use_certificate_chain_file(context, argv[1]) == 1) {
        bytes =
            SSL_CTX_get1_compressed_cert(context, TLSEXT_comp_cert_zlib, &data, &original_bytes);
    }
    if (bytes) {
        (void)printf("%d %zu\n", SSL_CTX_compress_certs(context, TLSEXT_comp_cert_zlib),
                     FRAMING_BYTES + bytes);
    } else {
        ERR_print_errors_fp(stderr);
    }
    OPENSSL_free(data);
    SSL_CTX_free(context);
    return bytes ? 0 : 1;
}
