/* Uses an algorithm as libssl would, to see that it works and how large its messages are. */
#include "../meter/clock.h"
#include "offer.h"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <string.h>

enum { MESSAGE_BYTES = 130, MAX_ROUNDS = 100, NS_PER_MS = 1000000 };

struct trial {
    const struct offer *offer;
    FILE *report;
    long step_began_ns;
    long slowest_ns;
    size_t public_bytes;
    size_t output_bytes; /* The largest ciphertext or signature. */
};

struct buffer {
    uint8_t *data;
    size_t size;
};

static void end_step(struct trial *trial) {
    long now_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    if (now_ns - trial->step_began_ns > trial->slowest_ns) {
        trial->slowest_ns = now_ns - trial->step_began_ns;
    }
    trial->step_began_ns = now_ns;
}

/* The line is out before the step begins, so that a crash leaves it behind. It is always true. */
static bool step(struct trial *trial, const char *words) {
    end_step(trial);
    (void)fprintf(trial->report, "step %s\n", words);
    (void)fflush(trial->report);
    return true;
}

static bool holds(const struct trial *trial, bool condition, const char *otherwise) {
    if (!condition) {
        (void)fprintf(trial->report, "wrong %s\n", otherwise);
    }
    return condition;
}

static bool allocate(struct buffer *buffer) {
    buffer->data = OPENSSL_zalloc(buffer->size);
    return buffer->data != NULL;
}

static EVP_PKEY *generate(struct trial *trial) {
    const struct offer *offer = trial->offer;
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, offer->key_type, NULL);
    if (step(trial, "key generation") && context && EVP_PKEY_keygen_init(context) > 0 &&
        (!offer->group[0] || EVP_PKEY_CTX_set_group_name(context, offer->group) > 0)) {
        (void)EVP_PKEY_keygen(context, &key);
    }
    EVP_PKEY_CTX_free(context);
    return key;
}

static size_t share_bytes(EVP_PKEY *key) {
    uint8_t *share = NULL;
    size_t size = EVP_PKEY_get1_encoded_public_key(key, &share);
    OPENSSL_free(share);
    return size;
}

static bool derive(EVP_PKEY *own, EVP_PKEY *peer, struct buffer *secret) {
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, own, NULL);
    bool ok = context && EVP_PKEY_derive_init(context) > 0 &&
              EVP_PKEY_derive_set_peer(context, peer) > 0 &&
              EVP_PKEY_derive(context, NULL, &secret->size) > 0 && allocate(secret) &&
              EVP_PKEY_derive(context, secret->data, &secret->size) > 0;
    EVP_PKEY_CTX_free(context);
    return ok;
}

static bool agree(struct trial *trial, EVP_PKEY *key, struct buffer *sent, struct buffer *got) {
    EVP_PKEY *peer = generate(trial);
    bool ok =
        peer && step(trial, "key agreement") && derive(peer, key, sent) && derive(key, peer, got);
    trial->output_bytes = ok ? share_bytes(peer) : 0;
    EVP_PKEY_free(peer);
    return ok;
}

static bool encapsulate(struct trial *trial, EVP_PKEY *key, struct buffer *sent,
                        struct buffer *got) {
    struct buffer made = {NULL, 0};
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);
    bool ok = step(trial, "encapsulation") && context &&
              EVP_PKEY_encapsulate_init(context, NULL) > 0 &&
              EVP_PKEY_encapsulate(context, NULL, &made.size, NULL, &sent->size) > 0 &&
              allocate(&made) && allocate(sent) &&
              EVP_PKEY_encapsulate(context, made.data, &made.size, sent->data, &sent->size) > 0 &&
              step(trial, "decapsulation") && EVP_PKEY_decapsulate_init(context, NULL) > 0 &&
              EVP_PKEY_decapsulate(context, NULL, &got->size, made.data, made.size) > 0 &&
              allocate(got) &&
              EVP_PKEY_decapsulate(context, got->data, &got->size, made.data, made.size) > 0;
    trial->output_bytes = made.size;
    OPENSSL_free(made.data);
    EVP_PKEY_CTX_free(context);
    return ok;
}

static bool try_group(struct trial *trial, EVP_PKEY *key) {
    struct buffer sent = {NULL, 0};
    struct buffer got = {NULL, 0};
    trial->public_bytes = share_bytes(key);
    bool ok = (trial->offer->is_kem ? encapsulate : agree)(trial, key, &sent, &got) &&
              holds(trial, sent.size == got.size && memcmp(sent.data, got.data, got.size) == 0,
                    "its two shared secrets differ");
    OPENSSL_free(sent.data);
    OPENSSL_free(got.data);
    return ok;
}

static const char *digest_of(const struct trial *trial) {
    return trial->offer->digest[0] ? trial->offer->digest : NULL;
}

static bool sign(struct trial *trial, EVP_PKEY *key, const uint8_t *message, struct buffer *made) {
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool ok = step(trial, "signing") && context &&
              EVP_DigestSignInit_ex(context, NULL, digest_of(trial), NULL, NULL, key, NULL) > 0 &&
              EVP_DigestSign(context, NULL, &made->size, message, MESSAGE_BYTES) > 0 &&
              allocate(made);
    trial->output_bytes = made->size;
    ok = ok && EVP_DigestSign(context, made->data, &made->size, message, MESSAGE_BYTES) > 0;
    EVP_MD_CTX_free(context);
    return ok;
}

static bool verifies(struct trial *trial, const char *words, EVP_PKEY *key, const uint8_t *message,
                     struct buffer made) {
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool ok = step(trial, words) && context &&
              EVP_DigestVerifyInit_ex(context, NULL, digest_of(trial), NULL, NULL, key, NULL) > 0 &&
              EVP_DigestVerify(context, made.data, made.size, message, MESSAGE_BYTES) == 1;
    EVP_MD_CTX_free(context);
    return ok;
}

static bool refuses_a_flip(struct trial *trial, EVP_PKEY *key, const uint8_t *message,
                           struct buffer made, uint8_t *flipped) {
    *flipped ^= 1;
    bool refused = !verifies(trial, "the verification of a forgery", key, message, made);
    *flipped ^= 1;
    ERR_clear_error();
    return refused;
}

static bool try_signature(struct trial *trial, EVP_PKEY *key) {
    uint8_t message[MESSAGE_BYTES];
    struct buffer made = {NULL, 0};
    (void)EVP_PKEY_get_raw_public_key(key, NULL, &trial->public_bytes);
    bool ok = RAND_bytes(message, sizeof message) == 1 && sign(trial, key, message, &made) &&
              holds(trial, verifies(trial, "verification", key, message, made),
                    "it refuses its own signature") &&
              holds(trial, refuses_a_flip(trial, key, message, made, &made.data[made.size / 2]),
                    "it accepts a tampered signature") &&
              holds(trial, refuses_a_flip(trial, key, message, made, &message[MESSAGE_BYTES - 1]),
                    "it accepts a signature of another message");
    OPENSSL_free(made.data);
    return ok;
}

void try_out(const struct offer *offer, FILE *report, long for_ms) {
    struct trial trial = {.offer = offer, .report = report};
    long began_ns = trial.step_began_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    for (int round = 0; round < MAX_ROUNDS; round++) {
        EVP_PKEY *key = generate(&trial);
        bool ok = key && (offer->kind[0] == 'k' ? try_group : try_signature)(&trial, key);
        EVP_PKEY_free(key);
        if (!ok) {
            (void)fputs("failed\n", report);
            return;
        }
        end_step(&trial);
        if (trial.step_began_ns - began_ns > for_ms * NS_PER_MS) {
            break;
        }
    }
    (void)fprintf(report, "sizes %zu %zu %ld\n", trial.public_bytes, trial.output_bytes,
                  trial.slowest_ns / NS_PER_MS + 1);
}
