/* Preloaded, it makes the first key generation of a process take a second. */
#include <oqs/oqs.h>
#include <unistd.h>

OQS_STATUS OQS_KEM_keypair(const OQS_KEM *kem, uint8_t *public_key, uint8_t *secret_key) {
    static int calls;
    if (calls++ == 0) {
        (void)usleep(1000000);
    }
    return kem->keypair(public_key, secret_key);
}
