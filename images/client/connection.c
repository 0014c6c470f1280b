#include "connection.h"
#include "../meter/clock.h"

#include <arpa/inet.h>
#include <errno.h>
#include <openssl/err.h>
#include <poll.h>
#include <string.h>

bool parse_address(const char *text, union address *address) {
    address->any.sa_family = strchr(text, ':') ? AF_INET6 : AF_INET;
    return address->any.sa_family == AF_INET6
               ? inet_pton(AF_INET6, text, &address->v6.sin6_addr) == 1
               : inet_pton(AF_INET, text, &address->v4.sin_addr) == 1;
}

socklen_t set_port(union address *address, long port) {
    if (address->any.sa_family == AF_INET6) {
        address->v6.sin6_port = htons((uint16_t)port);
        return sizeof address->v6;
    }
    address->v4.sin_port = htons((uint16_t)port);
    return sizeof address->v4;
}

struct attempt attempt_new(long client_port) {
    return (struct attempt){.client_port = client_port,
                            .start_us = now_us(),
                            .connect_us = -1,
                            .hello_us = -1,
                            .cpu_us = -1,
                            .connect_wait_us = -1,
                            .response_wait_us = -1,
                            .sent_bytes = -1,
                            .received_bytes = -1,
                            .response_bytes = -1,
                            .early_data_refused = -1,
                            .response_from = -1,
                            .ticket_bytes = -1,
                            .http_status = -1,
                            .alert = -1};
}

bool fail(struct attempt *attempt, const char *stage, const char *error) {
    attempt->stage = stage;
    (void)snprintf(attempt->error, sizeof attempt->error, "%.255s", error);
    return false;
}

bool fail_system(struct attempt *attempt, const char *stage, int code) {
    attempt->timed_out = code == ETIMEDOUT;
    return fail(attempt, stage, code ? strerrordesc_np(code) : "the server closed the connection");
}

bool fail_openssl(struct attempt *attempt, const char *stage) {
    unsigned long code = ERR_peek_error();
    if (ERR_SYSTEM_ERROR(code)) {
        return fail_system(attempt, stage, ERR_GET_REASON(code));
    }
    const char *reason = ERR_reason_error_string(code);
    return fail(attempt, stage, reason ? reason : "OpenSSL gave no reason");
}

int await(const struct connection *connection, short events) {
    long left_us = connection->deadline_us - now_us();
    if (left_us <= 0) {
        return ETIMEDOUT;
    }
    struct pollfd watched = {.fd = connection->socket, .events = events};
    struct timespec left = timespec_of(left_us);
    int ready = ppoll(&watched, 1, &left, NULL);
    if (ready < 0) {
        return errno == EINTR ? 0 : errno;
    }
    return ready ? 0 : ETIMEDOUT;
}

bool may_retry(const struct connection *connection, int result, const char *stage) {
    int code = errno;
    int cause = SSL_get_error(connection->ssl, result);
    if (cause == SSL_ERROR_WANT_READ || cause == SSL_ERROR_WANT_WRITE) {
        code = await(connection, cause == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT);
        return code == 0 || fail_system(connection->attempt, stage, code);
    }
    long verdict = SSL_get_verify_result(connection->ssl);
    if (verdict != X509_V_OK) {
        return fail(connection->attempt, "verify", X509_verify_cert_error_string(verdict));
    }
    if (cause == SSL_ERROR_SSL) {
        return fail_openssl(connection->attempt, stage);
    }
    return fail_system(connection->attempt, stage, cause == SSL_ERROR_SYSCALL ? code : 0);
}
