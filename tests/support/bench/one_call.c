/* one-call KEM|SIG NAME STEP: one operation of liboqs and nothing else, for Valgrind's Massif.
 * The step `-` does none. Keys and results are static, and pass from step to step in the file
 * `state`. */
#include <fcntl.h>
#include <oqs/oqs.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

static struct {
    uint8_t public_key[1 << 21];
    uint8_t secret_key[1 << 22];
    uint8_t made[1 << 16];
    uint8_t message[64];
    size_t made_bytes;
} it;

/* liboqs's own sources would set themselves up on the heap within the one call. */
static void random_bytes(uint8_t *out, size_t bytes) {
    if (getrandom(out, bytes, 0) != (ssize_t)bytes) {
        _exit(2);
    }
}

static OQS_STATUS kem_step(OQS_KEM *kem, char step) {
    OQS_STATUS status = step == '0'   ? OQS_KEM_keypair(kem, it.public_key, it.secret_key)
                        : step == '1' ? OQS_KEM_encaps(kem, it.made, it.message, it.public_key)
                                      : OQS_KEM_decaps(kem, it.message, it.made, it.secret_key);
    OQS_KEM_free(kem);
    return status;
}

static OQS_STATUS sig_step(OQS_SIG *sig, char step) {
    OQS_STATUS status =
        step == '0'   ? OQS_SIG_keypair(sig, it.public_key, it.secret_key)
        : step == '1' ? OQS_SIG_sign(sig, it.made, &it.made_bytes, it.message, 32, it.secret_key)
                      : OQS_SIG_verify(sig, it.message, 32, it.made, it.made_bytes, it.public_key);
    OQS_SIG_free(sig);
    return status;
}

int main(int argc, char **argv) {
    int file = open("state", O_RDWR | O_CREAT, 0600);
    OQS_randombytes_custom_algorithm(random_bytes);
    if (argc != 4 || file < 0 || read(file, &it, sizeof it) < 0) {
        return 2;
    }
    if (*argv[3] == '-') {
        return 0;
    }
    OQS_STATUS status = strcmp(argv[1], "kem") == 0 ? kem_step(OQS_KEM_new(argv[2]), *argv[3])
                                                    : sig_step(OQS_SIG_new(argv[2]), *argv[3]);
    return status != OQS_SUCCESS || pwrite(file, &it, sizeof it, 0) != sizeof it;
}
