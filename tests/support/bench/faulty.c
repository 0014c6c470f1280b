/* Preloaded, it makes liboqs wrong in ways that return no error. */
#include <oqs/oqs.h>

enum { GOOD_CALLS = 7 };

OQS_STATUS OQS_KEM_decaps(const OQS_KEM *kem, uint8_t *secret, const uint8_t *ciphertext,
                          const uint8_t *key) {
    static int calls;
    OQS_STATUS status = kem->decaps(secret, ciphertext, key);
    secret[kem->length_shared_secret - 1] ^= calls++ == GOOD_CALLS;
    return status;
}

OQS_STATUS
OQS_SIG_verify([[maybe_unused]] const OQS_SIG *sig, [[maybe_unused]] const uint8_t *message,
               [[maybe_unused]] size_t message_bytes, [[maybe_unused]] const uint8_t *signature,
               [[maybe_unused]] size_t signature_bytes, [[maybe_unused]] const uint8_t *key) {
    return OQS_SUCCESS;
}
