#include "http.h"
#include "../meter/clock.h"
#include "session.h"

#include <fnmatch.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum {
    RECORD_BYTES = 1 << 14,
    STATUS_AT = sizeof "HTTP/1.1",
    FIRST_FINAL_STATUS = 200,
};

/* The start of such a server's response, as a string. Any record may end within its status line. */
struct head {
    char text[RECORD_BYTES + 1];
    size_t length;
};

static void extend(struct head *head, const char *text, size_t length) {
    size_t room = RECORD_BYTES - head->length;
    length = length < room ? length : room;
    memcpy(head->text + head->length, text, length);
    head->length += length;
    head->text[head->length] = '\0';
}

/* Or -1, if that is not HTTP. Interim responses may come first: RFC 9110, section 15.2. */
static long final_status(const char *text) {
    while (fnmatch("HTTP/1.[01] [1-9][0-9][0-9][ \r\n]*", text, 0) == 0) {
        long status = strtol(text + STATUS_AT, NULL, 10);
        const char *end = strstr(text, "\r\n\r\n");
        if (status >= FIRST_FINAL_STATUS || !end) {
            return status;
        }
        text = end + 4;
    }
    return -1;
}

bool request_early(const struct connection *connection) {
    char text[REQUEST_BYTES];
    size_t length = (size_t)compose(connection, true, text);
    size_t written = 0;
    int result = 0;
    do {
        result = SSL_write_early_data(connection->ssl, text, length, &written);
    } while (result <= 0 && may_retry(connection, result, "handshake"));
    return result > 0;
}

static bool request(const struct connection *connection) {
    char text[REQUEST_BYTES];
    int length = compose(connection, false, text);
    if (connection->session) {
        return session_write(connection->session, text, length, "http");
    }
    int result = 0;
    do {
        result = SSL_write(connection->ssl, text, length);
    } while (result <= 0 && may_retry(connection, result, "http"));
    return result > 0;
}

/* One record, as a string. Returns its length, or 0 with the failure in the attempt. */
static int receive(const struct connection *connection, char *text, const char *stage) {
    int result = 0;
    do {
        result = connection->session
                     ? (int)session_read(connection->session, text, RECORD_BYTES, stage)
                     : SSL_read(connection->ssl, text, RECORD_BYTES);
    } while (result <= 0 && !connection->session && may_retry(connection, result, stage));
    result = result > 0 ? result : 0;
    text[result] = '\0';
    return result;
}

/* All of the lab's servers write the whole header into the first record. */
static bool read_lab_response(const struct connection *connection, char *text) {
    struct attempt *attempt = connection->attempt;
    long bytes = receive(connection, text, "http");
    if (!bytes) {
        return false;
    }
    const char *header_end = strstr(text, "\r\n\r\n");
    text[strcspn(text, "\r\n")] = '\0';
    if (!header_end || fnmatch("HTTP/1.[01] 200*", text, 0) != 0) {
        return fail(attempt, "http", text);
    }
    long whole_bytes =
        (header_end + 4 - text) + (connection->header_only ? 0 : connection->setup->body_bytes);
    while (bytes < whole_bytes) {
        int more = receive(connection, text, "body");
        if (!more) {
            return false;
        }
        bytes += more;
    }
    attempt->response_bytes = bytes;
    return bytes == whole_bytes || fail(attempt, "body", "the response is longer than was asked");
}

static bool read_any_response(const struct connection *connection, struct head *head) {
    head->length = (size_t)receive(connection, head->text, "http");
    if (!head->length) {
        return false;
    }
    /* libssl reads no further than the record that it returns. */
    long end = (long)BIO_number_read(SSL_get_rbio(connection->ssl));
    connection->attempt->response_from = end - connection->attempt->record_bytes;
    return true;
}

/* Reads on to the server's close_notify: closing over unread data would send a reset. */
static void await_close(const struct connection *connection, char *text, struct head *head) {
    if (connection->session) { /* Its server is the lab's, which sends nothing more. */
        (void)session_read(connection->session, text, RECORD_BYTES, NULL);
        return;
    }
    int result = 0;
    long bytes = 0;
    do {
        result = SSL_read(connection->ssl, text, RECORD_BYTES);
        if (result > 0) {
            bytes += result;
            extend(head, text, (size_t)result);
        }
    } while (bytes < FOREIGN_BYTES &&
             (result > 0 || (SSL_get_error(connection->ssl, result) == SSL_ERROR_WANT_READ &&
                             await(connection, POLLIN) == 0)));
}

bool exchange(const struct connection *connection, bool requested) {
    char text[RECORD_BYTES + 1];
    struct head head;
    head.length = 0;
    long reply = connection->setup->reply;
    if (reply != REPLY_NONE) {
        if (!requested && !request(connection)) {
            return false;
        }
        if (reply == REPLY_LAB ? !read_lab_response(connection, text)
                               : !read_any_response(connection, &head)) {
            return false;
        }
        connection->attempt->response_wait_us = waited_us(connection);
    }
    if (reply == REPLY_NONE || requested) {
        /* The attempt has succeeded, whatever becomes of these. */
        (void)SSL_shutdown(connection->ssl);
        (void)shutdown(connection->socket, SHUT_WR);
    }
    struct connection closing = *connection;
    if (reply != REPLY_LAB && closing.deadline_us > now_us() + FOREIGN_US) {
        closing.deadline_us = now_us() + FOREIGN_US;
    }
    await_close(&closing, text, &head);
    if (reply == REPLY_ANY) {
        connection->attempt->http_status = final_status(head.text);
    }
    return true;
}
