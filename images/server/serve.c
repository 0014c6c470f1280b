#include "serve.h"
#include "../meter/usage.h"
#include "../meter/yardstick.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum { REQUEST_BYTES = 1 << 13, CHUNK_BYTES = 1 << 16, MAX_BODY_BYTES = 1 << 30 };

struct connection {
    struct module_socket calls; /* First, so that a call finds the rest. */
    const struct module *module;
    int socket;
    uintptr_t session;
    bool metered;
    bool answered;
    struct account account;
    struct usage mark;
    char error[MODULE_ERROR_BYTES];
};

static atomic_long yardstick_took_ns, yardstick_due_ns;

static long read_socket(struct module_socket *calls, void *bytes, size_t size) {
    struct connection *own = (struct connection *)calls;
    long count = TEMP_FAILURE_RETRY(read(own->socket, bytes, size));
    if (count > 0 && !own->session) {
        own->account.flight = own->account.answer;
    }
    return count;
}

static long write_socket(struct module_socket *calls, const void *bytes, size_t size) {
    struct connection *own = (struct connection *)calls;
    if (own->metered && !own->answered) {
        usage_book(&own->account, &own->mark);
        own->account.answer = own->account.total;
    }
    return TEMP_FAILURE_RETRY(send(own->socket, bytes, size, MSG_NOSIGNAL));
}

static bool read_request(struct connection *own, char *text) {
    long length = 0;
    text[0] = '\0';
    while (!strstr(text, "\r\n\r\n") && length < REQUEST_BYTES) {
        size_t room = (size_t)(REQUEST_BYTES - length);
        long more = own->module->read(own->session, text + length, room, own->error);
        if (more <= 0) {
            return false;
        }
        length += more;
        text[length] = '\0';
    }
    return true;
}

/* The path is the body's size, as with nginx's files. The header shares its record with the body.
 */
static bool answer(struct connection *own, const char *request) {
    char chunk[CHUNK_BYTES]; /* Untouched, it takes none of a thread's memory. */
    const char *path = strchr(request, '/');
    long body_bytes = path ? strtol(path + 1, NULL, 10) : 0;
    body_bytes = body_bytes < 0 || body_bytes > MAX_BODY_BYTES ? 0 : body_bytes;
    long header_bytes =
        snprintf(chunk, sizeof chunk,
                 "HTTP/1.1 200 OK\r\nContent-Length: %ld\r\nConnection: close\r\n\r\n", body_bytes);
    long left = header_bytes + (strncmp(request, "HEAD ", strlen("HEAD ")) ? body_bytes : 0);
    bool whole = true;
    memset(chunk + header_bytes, 0,
           (size_t)((left < CHUNK_BYTES ? left : CHUNK_BYTES) - header_bytes));
    for (; whole && left > 0; left -= CHUNK_BYTES) {
        long size = left < CHUNK_BYTES ? left : CHUNK_BYTES;
        whole = own->module->write(own->session, chunk, (size_t)size, own->error) == size;
        memset(chunk, 0, (size_t)header_bytes);
    }
    return whole;
}

/* The response has left and the client waits for close_notify, so the yardstick is in no time. */
static void time_yardstick(struct connection *own) {
    if (own->metered && clock_ns(CLOCK_MONOTONIC) >= yardstick_due_ns) {
        usage_book(&own->account, &own->mark);
        yardstick_took_ns = yardstick_ns();
        own->mark = usage_now();
        yardstick_due_ns = clock_ns(CLOCK_MONOTONIC) + YARDSTICK_EVERY_NS;
    }
}

void serve(const struct module *module, const struct site *site, int socket, int client_port,
           int meter) {
    struct connection own = {.calls = {read_socket, write_socket},
                             .module = module,
                             .socket = socket,
                             .metered = meter >= 0};
    char text[REQUEST_BYTES + 1];
    if (own.metered) {
        own.mark = usage_now();
    }
    own.session = module->handshake(site->context, &own.calls, own.error);
    own.answered = own.session && read_request(&own, text) && answer(&own, text);
    if (own.answered) {
        time_yardstick(&own);
    } else {
        own.error[strcspn(own.error, "\n")] = '\0';
        (void)fprintf(stderr, "[error] %s, client: port %d, server: %s:%d\n", own.error,
                      client_port, site->address, site->port);
    }
    if (own.session) {
        module->close(own.session, own.answered);
    }
    (void)close(socket);
    if (!own.metered) {
        return;
    }
    usage_book(&own.account, &own.mark);
    size_t length =
        usage_line(text, client_port, &own.account, own.mark.wait_ns >= 0, yardstick_took_ns);
    /* A line that is lost leaves that attempt's figures empty. */
    [[maybe_unused]] ssize_t written = write(meter, text, length);
}
