#include "session.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { MAX_MODULES = 4 };

static void log_key(void *key_log, const char *line) {
    /* The stream's error flag is checked when it is closed. */
    (void)fprintf(*(FILE **)key_log, "%s\n", line);
}

bool session_equip(struct setup *setup, FILE **key_log, struct attempt *failure) {
    char error[MODULE_ERROR_BYTES];
    struct module_config config = {.resumes = setup->resumed,
                                   .group = (uint16_t)setup->group_number,
                                   .first_group = (uint16_t)setup->first_group_number,
                                   .suite = (uint16_t)setup->suite_number,
                                   .scheme = (uint16_t)setup->client_scheme_number,
                                   .tickets = (uint8_t)setup->tickets,
                                   .roots = setup->root,
                                   .identity = setup->identity,
                                   .host_name = setup->host_name,
                                   .log_key = log_key,
                                   .key_log = (void *)key_log};
    if (module_load(setup->module_path, &setup->module, error)) {
        setup->module_context = setup->module.context(&config, error);
    }
    return setup->module_context || fail(failure, "setup", error);
}

/* After a call that returned `count`: waits, and says whether to make it again. */
static bool would_block(struct session *session, long count, short events) {
    if (count < 0) {
        session->code = errno == EAGAIN ? await(session->connection, events) : errno;
    }
    return count < 0 && session->code == 0;
}

static long read_socket(struct module_socket *calls, void *bytes, size_t size) {
    struct session *session = (struct session *)calls;
    size_t room = session->tls ? size : records_room(&session->received, size);
    long count = 0;
    do {
        count = read(session->connection->socket, bytes, room);
    } while (would_block(session, count, POLLIN));
    records_add(&session->received, bytes, count);
    return count;
}

static long write_socket(struct module_socket *calls, const void *bytes, size_t size) {
    struct session *session = (struct session *)calls;
    long count = 0;
    do {
        count = send(session->connection->socket, bytes, size, MSG_NOSIGNAL);
    } while (would_block(session, count, POLLOUT));
    session->sent_bytes += count > 0 ? count : 0;
    return count;
}

void session_prepare(struct session *session, const struct connection *connection) {
    static _Thread_local __typeof__(module_warm_thread) *warmed[MAX_MODULES];
    __typeof__(module_warm_thread) *warm = connection->setup->module.warm_thread;
    for (int i = 0; i < MAX_MODULES && warmed[i] != warm; i++) {
        if (!warmed[i]) {
            warmed[i] = warm;
            warm();
            break;
        }
    }
    *session = (struct session){.calls = {read_socket, write_socket}, .connection = connection};
}

static bool note_failure(const struct session *session, const char *stage, const char *error) {
    struct attempt *attempt = session->connection->attempt;
    return stage && (session->code ? fail_system(attempt, stage, session->code)
                                   : fail(attempt, stage, error));
}

bool session_shake_hands(struct session *session) {
    const struct setup *setup = session->connection->setup;
    struct attempt *attempt = session->connection->attempt;
    char error[MODULE_ERROR_BYTES];
    long cpu_before_us = clock_us(CLOCK_THREAD_CPUTIME_ID);
    session->tls = setup->module.handshake(setup->module_context, &session->calls, error);
    attempt->cpu_us = clock_us(CLOCK_THREAD_CPUTIME_ID) - cpu_before_us;
    if (!session->tls) {
        return note_failure(session, "handshake", error);
    }
    attempt->connect_us = now_us() - attempt->start_us;
    attempt->connect_wait_us = waited_us(session->connection);
    attempt->sent_bytes = session->sent_bytes;
    attempt->received_bytes = session->received.bytes;
    return true;
}

long session_read(struct session *session, char *bytes, size_t size, const char *stage) {
    char error[MODULE_ERROR_BYTES] = "";
    long count = session->connection->setup->module.read(session->tls, bytes, size, error);
    return count > 0 ? count : note_failure(session, stage, error);
}

bool session_write(struct session *session, char *bytes, long size, const char *stage) {
    char error[MODULE_ERROR_BYTES] = "";
    const struct module *module = &session->connection->setup->module;
    return module->write(session->tls, bytes, (size_t)size, error) == size ||
           note_failure(session, stage, error);
}

void session_free(const struct session *session) {
    if (session->tls) {
        session->connection->setup->module.close(session->tls, false);
    }
}
