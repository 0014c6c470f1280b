/* A call seals or opens one whole message, and sets its key up first. The tag follows the text. */
#include "scheme.h"

#include <stdio.h>
#include <string.h>

static struct sealing sealing_of(struct scheme *s, bool seal) {
    size_t size = s->message.size;
    s->made.size = size + TAG_BYTES;
    s->taken.size = size;
    return (struct sealing){.key = s->secret_key.data,
                            .nonce = s->nonce,
                            .header = s->nonce, /* None of it. */
                            .input = seal ? s->message.data : s->made.data,
                            .output = seal ? s->made.data : s->taken.data,
                            .size = size,
                            .tag = s->made.data + size};
}

static bool run(struct scheme *s, bool seal) {
    struct sealing it = sealing_of(s, seal);
    EVP_CIPHER_CTX *context = s->cipher_context;
    int size = 0;
    if (!context) {
        return ascon_run(&it, seal);
    }
    return EVP_CipherInit_ex2(context, NULL, it.key, it.nonce, seal, NULL) &&
           (seal || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, TAG_BYTES, it.tag) > 0) &&
           EVP_CipherUpdate(context, it.output, &size, it.input, (int)it.size) &&
           EVP_CipherFinal_ex(context, it.output + size, &size) &&
           (!seal || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, TAG_BYTES, it.tag) > 0);
}

static bool seal(void *scheme) {
    return run(scheme, true);
}

static bool unseal(void *scheme) {
    return run(scheme, false);
}

void aead_open(struct scheme *scheme) {
    require(job.aead, "no algorithm is given");
    scheme->make = seal;
    scheme->take = unseal;
    if (strcmp(job.aead, "Ascon-AEAD128") == 0) {
        scheme->secret_key.size = 16;
        (void)printf("\"vectors_passed\":%ld,", ascon_check_vectors());
        return;
    }
    scheme->cipher = EVP_CIPHER_fetch(NULL, job.aead, NULL);
    scheme->cipher_context = EVP_CIPHER_CTX_new();
    require(scheme->cipher && scheme->cipher_context &&
                EVP_CIPHER_get_key_length(scheme->cipher) == KEY_BYTES &&
                EVP_EncryptInit_ex2(scheme->cipher_context, scheme->cipher, NULL, NULL, NULL),
            "OpenSSL has no such AEAD");
}
