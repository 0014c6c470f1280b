#include "conversation.h"
#include "../client/context.h"
#include "../client/http.h"

#include <errno.h>
#include <fnmatch.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { RECORD_BYTES = 1 << 14, PORT_TRIES = 1024 };

static const char *const STAGES[] = {
    [EARLY_DATA] = "handshake", [HANDSHAKE] = "handshake", [REQUEST] = "http", [RESPONSE] = "http"};

static bool is_sample(const struct conversation *own) {
    return own->role == SAMPLE || own->role == FIRST;
}

static bool end_as(struct conversation *own, enum fate fate) {
    own->arrival->fate = fate;
    own->stage = ENDED;
    return false;
}

/* Ports go round, so each rests as long as it can. */
static bool take_port(struct conversation *own) {
    static atomic_long samples, others;
    union address local = {.v6 = {.sin6_family = own->target->server.any.sa_family}};
    for (int tries = 0; tries < PORT_TRIES; tries++) {
        long number = is_sample(own) ? samples++ : others++;
        own->shortcuts.key = number;
        own->attempt.client_port = is_sample(own) ? SAMPLE_PORT + (number % SAMPLE_PORTS)
                                                  : LOAD_PORT + (number % LOAD_PORTS);
        socklen_t length = set_port(&local, own->attempt.client_port);
        if (bind(own->connection.socket, &local.any, length) == 0) {
            return true;
        }
    }
    return false;
}

/* Every close is a reset. That leaves no TIME_WAIT at either end and frees a firewall's entry
 * within seconds, so neither ports nor the table of tracked connections run out. */
static bool make_socket(struct conversation *own) {
    static const int on = 1;
    static const struct linger reset = {.l_onoff = 1};
    int file = socket(own->target->server.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
    own->connection.socket = file;
    return file >= 0 && setsockopt(file, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
           setsockopt(file, SOL_SOCKET, SO_LINGER, &reset, sizeof reset) == 0 && take_port(own);
}

/* From the server's Finished on, all that the client writes goes nowhere. */
static void fall_silent(int sent, [[maybe_unused]] int version, int kind, const void *bytes,
                        size_t size, SSL *ssl, [[maybe_unused]] void *unused) {
    if (!sent && kind == SSL3_RT_HANDSHAKE && size && *(const uint8_t *)bytes == SSL3_MT_FINISHED) {
        SSL_set0_wbio(ssl, BIO_new(BIO_s_null()));
    }
}

bool conversation_open(struct conversation *own) {
    struct target *target = own->target;
    const struct setup *setup = target->setup;
    const SSL_SESSION *session = own->role == FIRST ? NULL : setup->session;
    own->attempt = attempt_new(-1);
    own->arrival->late_us = own->attempt.start_us - own->due_us;
    own->connection = (struct connection){.attempt = &own->attempt, .setup = setup};
    own->shortcuts = (struct shortcuts){
        .memory = &target->memory, .learns = own->role == FIRST, .verifies = is_sample(own)};
    own->stage = setup->early_data && session ? EARLY_DATA : HANDSHAKE;
    union address server = target->server;
    socklen_t length = set_port(&server, setup->port);
    if (!make_socket(own)) {
        fail_system(&own->attempt, "setup", errno);
        return end_as(own, NO_SOCKET);
    }
    if (connect(own->connection.socket, &server.any, length) != 0 && errno != EINPROGRESS) {
        fail_system(&own->attempt, "tcp", errno);
        return end_as(own, REFUSED);
    }
    if (!context_begin(&own->connection, is_sample(own) ? setup->context : target->quick,
                       session)) {
        return end_as(own, FAULT);
    }
    if (own->role == HELD) {
        SSL_set_msg_callback(own->connection.ssl, fall_silent);
    }
    return conversation_go_on(own);
}

static void note_handshake(struct conversation *own) {
    struct attempt *attempt = &own->attempt;
    const struct setup *setup = own->target->setup;
    SSL *ssl = own->connection.ssl;
    long time_us = now_us();
    own->arrival->connect_us = time_us - own->due_us;
    attempt->connect_us = time_us - attempt->start_us;
    attempt->sent_bytes = (long)BIO_number_written(SSL_get_rbio(ssl));
    attempt->received_bytes = (long)BIO_number_read(SSL_get_rbio(ssl));
    bool resumes = setup->resumed && own->role != FIRST;
    if (resumes && setup->early_data) {
        attempt->early_data_refused = SSL_get_early_data_status(ssl) != SSL_EARLY_DATA_ACCEPTED;
    }
    /* A request that was refused as early data is sent again. */
    own->stage = attempt->early_data_refused == 0 ? RESPONSE : REQUEST;
    if (resumes && !SSL_session_reused(ssl)) {
        fail(attempt, "handshake", "the server did not resume the session");
        end_as(own, FAULT);
    } else if (own->role == HELD) {
        end_as(own, ANSWERED);
    }
}

static bool renew_ticket(struct conversation *own) {
    SSL_SESSION *ticket = context_keep_session(&own->connection);
    if (ticket) {
        SSL_SESSION_free(own->target->setup->session);
        own->target->setup->session = ticket;
    }
    return ticket;
}

/* All of the lab's servers write the whole header into the first record. */
static bool note_record(struct conversation *own, char *text, int size) {
    if (!own->response_bytes) {
        text[size] = '\0';
        const char *header_end = strstr(text, "\r\n\r\n");
        text[strcspn(text, "\r\n")] = '\0';
        if (!header_end || fnmatch("HTTP/1.[01] 200*", text, 0) != 0) {
            return fail(&own->attempt, "http", text);
        }
        own->whole_bytes = (header_end + 4 - text) + own->target->setup->body_bytes;
    }
    own->response_bytes += size;
    if (own->response_bytes != own->whole_bytes) {
        return own->response_bytes < own->whole_bytes ||
               fail(&own->attempt, "body", "the response is longer than was asked");
    }
    own->attempt.response_bytes = own->response_bytes;
    own->arrival->done_us = now_us() - own->due_us;
    own->arrival->fate = ANSWERED;
    own->stage = CLOSING;
    if (own->attempt.early_data_refused == 0) { /* That request leaves the connection open. */
        (void)SSL_shutdown(own->connection.ssl);
    }
    return own->role != FIRST || !own->target->setup->resumed || renew_ticket(own);
}

/* Returns what libssl did. */
static int step(struct conversation *own) {
    char text[RECORD_BYTES + 1];
    SSL *ssl = own->connection.ssl;
    size_t written = 0;
    int result = 0;
    switch (own->stage) {
    case EARLY_DATA:
        result = compose(&own->connection, true, text);
        result = SSL_write_early_data(ssl, text, (size_t)result, &written);
        own->stage = result > 0 ? HANDSHAKE : EARLY_DATA;
        break;
    case HANDSHAKE:
        result = SSL_connect(ssl);
        if (result > 0) {
            note_handshake(own);
        }
        break;
    case REQUEST:
        result = SSL_write(ssl, text, compose(&own->connection, false, text));
        own->stage = result > 0 ? RESPONSE : REQUEST;
        break;
    default:
        result = SSL_read(ssl, text, RECORD_BYTES);
        if (result > 0 && own->stage == RESPONSE && !note_record(own, text, result)) {
            end_as(own, FAULT);
        }
    }
    return result;
}

static const char *stage_of(const struct conversation *own) {
    bool connected = BIO_number_written(SSL_get_rbio(own->connection.ssl)) > 0;
    return connected ? STAGES[own->stage] : "tcp";
}

static enum fate note_failure(struct conversation *own, int cause, int code) {
    long verdict = SSL_get_verify_result(own->connection.ssl);
    if (verdict != X509_V_OK) {
        fail(&own->attempt, "verify", X509_verify_cert_error_string(verdict));
        return FAULT;
    }
    if (cause != SSL_ERROR_SSL) {
        fail_system(&own->attempt, stage_of(own), cause == SSL_ERROR_SYSCALL ? code : 0);
        return REFUSED;
    }
    fail_openssl(&own->attempt, stage_of(own));
    bool closed = ERR_GET_REASON(ERR_peek_error()) == SSL_R_UNEXPECTED_EOF_WHILE_READING;
    return closed ? REFUSED : FAULT;
}

bool conversation_go_on(struct conversation *own) {
    int result = 1;
    shortcuts_take(&own->shortcuts);
    while (result > 0 && own->stage != ENDED) {
        result = step(own);
    }
    int code = errno;
    shortcuts_take(NULL);
    int cause = SSL_get_error(own->connection.ssl, result);
    if (cause == SSL_ERROR_WANT_READ || cause == SSL_ERROR_WANT_WRITE) {
        own->awaited = cause == SSL_ERROR_WANT_READ ? EPOLLIN : EPOLLOUT;
        return true;
    }
    if (own->stage < CLOSING) {
        end_as(own, note_failure(own, cause, code));
    }
    own->stage = ENDED;
    ERR_clear_error();
    return false;
}

void conversation_close(struct conversation *own) {
    if (own->stage < CLOSING) {
        fail_system(&own->attempt, stage_of(own), ETIMEDOUT);
    }
    own->attempt.total_us = now_us() - own->attempt.start_us;
    SSL_free(own->connection.ssl);
    if (own->connection.socket >= 0 && own->role != HELD) {
        (void)close(own->connection.socket);
    }
}
