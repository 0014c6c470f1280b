#include "shortcuts.h"
#include "../meter/real.h"

#include <openssl/err.h>
#include <string.h>

static _Thread_local struct shortcuts *taken;

void shortcuts_take(struct shortcuts *shortcuts) {
    taken = shortcuts;
}

static int accept_chain([[maybe_unused]] X509_STORE_CTX *chain, [[maybe_unused]] void *unused) {
    return 1;
}

void shortcuts_trust_all(SSL_CTX *context) {
    SSL_CTX_set_cert_verify_callback(context, accept_chain, NULL);
    SSL_CTX_set_keylog_callback(context, NULL);
    SSL_CTX_set_read_ahead(context, 1); /* One read for a whole flight, and not two a record. */
}

/* A hybrid's provider calls EVP_PKEY_keygen too, for a half that is no key share. */
static bool fill_pool(EVP_PKEY_CTX *context, EVP_PKEY **pool) {
    struct shortcuts *own = taken;
    bool made = true;
    taken = NULL;
    for (int i = 0; made && i < KEYS_A_SHARE; i++) {
        made = pool[i] || EVP_PKEY_keygen(context, &pool[i]) > 0;
    }
    taken = own;
    return made;
}

int EVP_PKEY_keygen(EVP_PKEY_CTX *context, EVP_PKEY **key) {
    if (!taken || taken->shares == SHARES_A_HANDSHAKE) {
        return REAL(EVP_PKEY_keygen)(context, key);
    }
    EVP_PKEY **pool = taken->memory->keys[taken->shares++];
    if (taken->learns && !fill_pool(context, pool)) {
        return 0;
    }
    *key = pool[taken->key % KEYS_A_SHARE];
    return *key && EVP_PKEY_up_ref(*key);
}

/* The server's Finished is still checked, and it covers the whole transcript. */
int EVP_DigestVerify(EVP_MD_CTX *context, const unsigned char *signature, size_t signature_size,
                     const unsigned char *message, size_t size) {
    return taken && !taken->verifies
               ? 1
               : REAL(EVP_DigestVerify)(context, signature, signature_size, message, size);
}

/* The place of this certificate, or else the first free one, or else MOST_CERTIFICATES. */
static int place_of(const struct memory *memory, const unsigned char *der, long size) {
    int i = 0;
    while (i < MOST_CERTIFICATES && memory->certificates[i].parsed &&
           (memory->certificates[i].size != size ||
            memcmp(memory->certificates[i].der, der, (size_t)size) != 0)) {
        i++;
    }
    return i;
}

/* Without verifying, only the very certificates that were verified once are accepted. */
X509 *d2i_X509(X509 **certificate, const unsigned char **der, long size) {
    int place = taken && certificate ? place_of(taken->memory, *der, size) : MOST_CERTIFICATES;
    if (place == MOST_CERTIFICATES) {
        return REAL(d2i_X509)(certificate, der, size);
    }
    __typeof__(&taken->memory->certificates[0]) known = &taken->memory->certificates[place];
    if (taken->verifies) {
        const unsigned char *start = *der;
        X509 *parsed = REAL(d2i_X509)(certificate, der, size);
        if (parsed && taken->learns && !known->parsed) {
            known->der = OPENSSL_memdup(start, (size_t)size);
            known->size = size;
            known->parsed = known->der && X509_up_ref(parsed) ? parsed : NULL;
        }
        return parsed;
    }
    if (!known->parsed || !X509_up_ref(known->parsed)) {
        ERR_raise(ERR_LIB_SSL, SSL_R_CERTIFICATE_VERIFY_FAILED);
        return NULL;
    }
    X509_free(*certificate);
    *der += size;
    return *certificate = known->parsed;
}

void shortcuts_forget(struct memory *memory) {
    for (int i = 0; i < SHARES_A_HANDSHAKE * KEYS_A_SHARE; i++) {
        EVP_PKEY_free(memory->keys[i / KEYS_A_SHARE][i % KEYS_A_SHARE]);
    }
    for (int i = 0; i < MOST_CERTIFICATES; i++) {
        OPENSSL_free(memory->certificates[i].der);
        X509_free(memory->certificates[i].parsed);
    }
}
