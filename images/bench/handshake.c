/* A whole TLS 1.3 handshake between two ends in this thread, joined by memory. The client is set up
 * by the lab's own code, and the server as the lab's nginx is. */
#include "../client/context.h"
#include "job.h"
#include "step.h"

enum { PIPE_BYTES = 1 << 18, MAX_TURNS = 1000 };

struct end {
    SSL_CTX *context;
    BIO *pipe;
    SSL *ssl;
    bool done;
};

static struct end ends[MAX_SIDES];
static struct step *handshake;

/* nginx acknowledges the name, which takes four bytes. */
static int accept_name([[maybe_unused]] SSL *ssl, [[maybe_unused]] int *alert,
                       [[maybe_unused]] void *argument) {
    return SSL_TLSEXT_ERR_OK;
}

static SSL_CTX *server_context(void) {
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    require(context && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
                SSL_CTX_set1_groups_list(context, job.group) &&
                SSL_CTX_use_certificate_chain_file(context, job.identity) == 1 &&
                SSL_CTX_use_PrivateKey_file(context, job.identity, SSL_FILETYPE_PEM) == 1 &&
                SSL_CTX_set_num_tickets(context, 0) &&
                SSL_CTX_set_tlsext_servername_callback(context, accept_name),
            "cannot set the server up");
    SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN | SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    return context;
}

static SSL_CTX *client_context(void) {
    struct setup setup = {
        .group = job.group, .sigalg = job.sigalg, .root = job.root, .host_name = job.host_name};
    struct attempt failure = {0};
    SSL_CTX *context = context_new(&setup, NULL, &failure);
    require(context, failure.error);
    SSL_CTX_set_keylog_callback(context, NULL);
    return context;
}

static bool begin(struct end *end) {
    end->ssl = SSL_new(end->context);
    if (!end->ssl || !BIO_up_ref(end->pipe)) {
        return false;
    }
    SSL_set_bio(end->ssl, end->pipe, end->pipe);
    if (end == &ends[SERVER]) {
        SSL_set_accept_state(end->ssl);
        return true;
    }
    SSL_set_connect_state(end->ssl);
    return SSL_set_tlsext_host_name(end->ssl, job.host_name);
}

static bool advance(void *argument) {
    struct end *end = argument;
    if (!end->ssl && !begin(end)) {
        return false;
    }
    int error = SSL_get_error(end->ssl, SSL_do_handshake(end->ssl));
    end->done = error == SSL_ERROR_NONE;
    return end->done || error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE;
}

static void shake_hands([[maybe_unused]] const struct step *step, struct span spans[]) {
    for (size_t i = 0; i < MAX_SIDES; i++) {
        spans[i].made_bytes = -(long)BIO_number_written(ends[i].pipe);
        ends[i].done = false;
    }
    for (size_t turn = 0; !ends[CLIENT].done || !ends[SERVER].done; turn++) {
        struct end *end = &ends[turn % MAX_SIDES];
        require(turn < MAX_TURNS && (end->done || span_add(&spans[end - ends], advance, end)),
                "the handshake failed");
    }
    for (size_t i = 0; i < MAX_SIDES; i++) {
        spans[i].made_bytes += (long)BIO_number_written(ends[i].pipe);
        SSL_free(ends[i].ssl);
        ends[i].ssl = NULL;
    }
}

static void round_of_one(void) {
    step_sample(handshake);
}

void measure_handshake(void) {
    require(job.group && job.sigalg && job.root && job.identity && job.host_name,
            "the handshake is not described in full");
    ends[CLIENT].context = client_context();
    ends[SERVER].context = server_context();
    require(BIO_new_bio_pair(&ends[CLIENT].pipe, PIPE_BYTES, &ends[SERVER].pipe, PIPE_BYTES),
            "out of memory");
    handshake = step_new(shake_hands, "client", "server", 0, WARM_UP);
    steps_repeat(round_of_one, &handshake, 1);
    loop_add(handshake);
}
