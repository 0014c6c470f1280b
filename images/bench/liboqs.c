#include "scheme.h"

static bool kem_keygen(void *argument) {
    struct scheme *s = argument;
    return OQS_KEM_keypair(s->kem, s->public_key.data, s->secret_key.data) == OQS_SUCCESS;
}

static bool encaps(void *argument) {
    struct scheme *s = argument;
    return OQS_KEM_encaps(s->kem, s->made.data, s->message.data, s->public_key.data) == OQS_SUCCESS;
}

static bool decaps(void *argument) {
    struct scheme *s = argument;
    return OQS_KEM_decaps(s->kem, s->taken.data, s->made.data, s->secret_key.data) == OQS_SUCCESS;
}

void liboqs_open_kem(struct scheme *scheme) {
    OQS_KEM *kem = scheme->kem = OQS_KEM_new(job.kem.liboqs);
    require(kem && kem->length_shared_secret <= MAX_SECRET_BYTES, "liboqs has no such KEM");
    scheme->keygen = kem_keygen;
    scheme->make = encaps;
    scheme->take = decaps;
    scheme->public_key = buffer_new(kem->length_public_key);
    scheme->secret_key = buffer_new(kem->length_secret_key);
    scheme->made = buffer_new(kem->length_ciphertext);
    scheme->message.size = scheme->taken.size = kem->length_shared_secret;
}

static bool sig_keygen(void *argument) {
    struct scheme *s = argument;
    return OQS_SIG_keypair(s->sig, s->public_key.data, s->secret_key.data) == OQS_SUCCESS;
}

static bool sign(void *argument) {
    struct scheme *s = argument;
    s->made.size = s->made.room;
    return OQS_SIG_sign(s->sig, s->made.data, &s->made.size, s->message.data, s->message.size,
                        s->secret_key.data) == OQS_SUCCESS;
}

static bool verify(void *argument) {
    struct scheme *s = argument;
    return OQS_SIG_verify(s->sig, s->message.data, s->message.size, s->made.data, s->made.size,
                          s->public_key.data) == OQS_SUCCESS;
}

void liboqs_open_sig(struct scheme *scheme) {
    OQS_SIG *sig = scheme->sig = OQS_SIG_new(job.sig.liboqs);
    require(sig, "liboqs has no such signature");
    scheme->keygen = sig_keygen;
    scheme->make = sign;
    scheme->take = verify;
    scheme->public_key = buffer_new(sig->length_public_key);
    scheme->secret_key = buffer_new(sig->length_secret_key);
    scheme->made = buffer_new(sig->length_signature);
}
