/* The AEADs: OpenSSL's, and Ascon. */
#include "scheme.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Ascon's known answers, as its library ships them: entries of lines `NAME = HEX`, with CT last. */
enum { KEY, NONCE, PLAIN, HEADER, SEALED, FIELDS };
enum { MAX_FIELD_BYTES = 64 };
static const char *const NAMES[FIELDS] = {"Key = ", "Nonce = ", "PT = ", "AD = ", "CT = "};

struct field {
    uint8_t data[MAX_FIELD_BYTES];
    size_t size;
};

static bool holds(struct field fields[]) {
    uint8_t output[MAX_FIELD_BYTES + TAG_BYTES];
    size_t size = fields[PLAIN].size;
    struct sealing it = {.key = fields[KEY].data,
                         .nonce = fields[NONCE].data,
                         .header = fields[HEADER].data,
                         .header_size = fields[HEADER].size,
                         .input = fields[PLAIN].data,
                         .output = output,
                         .size = size,
                         .tag = output + size};
    if (fields[SEALED].size != size + TAG_BYTES || !ascon_run(&it, true) ||
        memcmp(output, fields[SEALED].data, size + TAG_BYTES) != 0) {
        return false;
    }
    it.input = fields[SEALED].data;
    return ascon_run(&it, false) && memcmp(output, fields[PLAIN].data, size) == 0;
}

static long ascon_check_vectors(void) {
    const char *path = getenv("PQTLS_ASCON_VECTORS");
    FILE *file = fopen(path ? path : "/usr/local/share/pqtls/ascon128.txt", "r");
    require(file, "cannot read Ascon's test vectors");
    struct field fields[FIELDS] = {0};
    long passed = 0;
    for (char line[256]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\r\n")] = '\0';
        for (size_t i = 0; i < FIELDS; i++) {
            if (strncmp(line, NAMES[i], strlen(NAMES[i])) == 0) {
                require(OPENSSL_hexstr2buf_ex(fields[i].data, MAX_FIELD_BYTES, &fields[i].size,
                                              line + strlen(NAMES[i]), '\0') &&
                            (i != SEALED || holds(fields)),
                        "Ascon fails one of its test vectors");
                passed += i == SEALED;
            }
        }
    }
    require(fclose(file) == 0 && passed > 0, "cannot read Ascon's test vectors");
    return passed;
}

/* A call seals or opens one whole message, and sets its key up first. The tag follows the text. */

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
