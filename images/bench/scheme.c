#include "scheme.h"

#include <openssl/rand.h>
#include <string.h>

struct buffer buffer_new(size_t bytes) {
    return (struct buffer){allocate(bytes), bytes, bytes};
}

static struct buffer random_message(void) {
    struct buffer message = buffer_new(MAX_MESSAGE_BYTES);
    require(RAND_bytes(message.data, MAX_MESSAGE_BYTES) == 1, "no random numbers");
    return message;
}

struct scheme *open_kem(void) {
    static struct scheme scheme;
    scheme.message = buffer_new(MAX_SECRET_BYTES);
    scheme.taken = buffer_new(MAX_SECRET_BYTES);
    (job.kem.liboqs ? liboqs_open_kem : evp_open_kem)(&scheme);
    return &scheme;
}

struct scheme *open_sig(void) {
    static struct scheme scheme;
    scheme.message = random_message();
    (job.sig.liboqs ? liboqs_open_sig : evp_open_sig)(&scheme);
    return &scheme;
}

struct scheme *open_aead(void) {
    static struct scheme scheme;
    scheme.message = random_message();
    scheme.made = buffer_new(MAX_MESSAGE_BYTES + TAG_BYTES);
    scheme.taken = buffer_new(MAX_MESSAGE_BYTES);
    scheme.secret_key = buffer_new(KEY_BYTES);
    require(RAND_bytes(scheme.secret_key.data, KEY_BYTES) == 1, "no random numbers");
    aead_open(&scheme);
    return &scheme;
}

void before_keygen(struct scheme *scheme) {
    EVP_PKEY_free(scheme->own);
    OSSL_PARAM_free(scheme->exported);
    scheme->own = NULL;
    scheme->exported = NULL;
}

void before_import(struct scheme *scheme) {
    EVP_PKEY_free(scheme->peer);
    scheme->peer = NULL;
}

/* No two messages are alike, or a deterministic signer would take the same path every time. */
void before_make(struct scheme *scheme, size_t message_bytes) {
    static uint64_t serial;
    serial++;
    memcpy(scheme->message.data, &serial, sizeof serial);
    memcpy(scheme->nonce, &serial, sizeof serial);
    scheme->message.size = message_bytes ? message_bytes : scheme->message.size;
}

/* A repeated call must not pass by the result of the one before. */
void before_take(struct scheme *scheme) {
    if (scheme->taken.data) {
        scheme->taken.data[0] = (uint8_t)~scheme->message.data[0];
    }
}

bool took_the_message(const struct scheme *scheme) {
    const struct buffer *taken = &scheme->taken;
    return !taken->data || (taken->size == scheme->message.size &&
                            memcmp(taken->data, scheme->message.data, taken->size) == 0);
}
