#include "connection.h"
#include "../meter/clock.h"

#include <errno.h>
#include <openssl/err.h>
#include <poll.h>
#include <string.h>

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
