/* Preloaded, it prints the start of every message that liboqs signs. */
#include <oqs/oqs.h>
#include <stdio.h>

OQS_STATUS OQS_SIG_sign(const OQS_SIG *sig, uint8_t *signature, size_t *signature_bytes,
                        const uint8_t *message, size_t message_bytes, const uint8_t *key) {
    for (size_t i = 0; i < 32; i++) {
        (void)fprintf(stderr, i < 31 ? "%02x" : "%02x\n", message[i]);
    }
    return sig->sign(signature, signature_bytes, message, message_bytes, key);
}
