#include "browser.h"
#include "../browser/handover.h"
#include "devtools.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { PATIENCE_US = 10 * US_PER_S, KEY_LOOK_US = 500 };

static FILE **key_log, *secrets;
static int listener = -1;

bool browser_start(FILE **log) {
    static bool running;
    if (!key_log) {
        key_log = log;
        secrets = fopen("browser/keys.log", "w+e");
        running = secrets && devtools_start();
    }
    return running;
}

/* Only during an attempt, so that the browser's own connections are refused at once. */
static bool open_listener(void) {
    const struct sockaddr_un path = {AF_UNIX, HANDOVER_PATH};
    (void)unlink(HANDOVER_PATH);
    listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    return listener >= 0 && bind(listener, (const struct sockaddr *)&path, sizeof path) == 0 &&
           listen(listener, 1) == 0;
}

static void close_listener(void) {
    if (listener >= 0) {
        (void)close(listener);
        listener = -1;
    }
}

/* Returns the line on which the browser's notes come, or -1. */
static int lend(const struct connection *connection) {
    struct handover offer;
    struct msghdr *message = handover_message(&offer);
    struct cmsghdr *header = (struct cmsghdr *)offer.control;
    *header = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &connection->socket, sizeof(int));
    int line = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    close_listener();
    connection->attempt->start_us = now_us();
    if (line >= 0) {
        (void)sendmsg(line, message, MSG_NOSIGNAL); /* If it fails, the browser reports that. */
    }
    return line;
}

/* The browser writes its secrets from another thread, a moment after the handshake. */
static void copy_secrets(bool finished) {
    const struct timespec look = timespec_of(KEY_LOOK_US);
    long deadline_us = now_us() + (finished ? PATIENCE_US : 0);
    char line[BUFSIZ];
    for (bool whole = false;;) {
        long start = ftell(secrets);
        if (fgets(line, sizeof line, secrets) && strchr(line, '\n')) {
            (void)fputs(line, *key_log);
            whole |= strstr(line, "SERVER_TRAFFIC_SECRET_0") == line;
        } else if (fseek(secrets, start, SEEK_SET) != 0 || whole || now_us() >= deadline_us) {
            return;
        } else {
            (void)nanosleep(&look, NULL);
        }
    }
}

/* Notes the handshake's figures, and returns the stage that the attempt has reached. */
static const char *read_notes(struct attempt *attempt, int line) {
    struct handover_note note = {0};
    while (line >= 0 && recv(line, &note, sizeof note, 0) > 0) {
    }
    if (line >= 0) {
        (void)close(line);
    }
    if (!note.finished_us) {
        return line < 0 ? "setup" : note.sent_bytes ? "handshake" : "tcp";
    }
    attempt->connect_us = note.finished_us - attempt->start_us;
    attempt->sent_bytes = note.sent_bytes;
    attempt->received_bytes = note.received_bytes;
    return "http";
}

static bool judge(struct attempt *attempt, const char *reply, const char *stage) {
    char value[DEVTOOLS_VALUE_BYTES];
    if (!reply) {
        return fail(attempt, stage, "Chromium has ended");
    }
    if (devtools_value(reply, "netErrorName", value) || devtools_value(reply, "message", value)) {
        attempt->timed_out = strstr(value, "TIMED_OUT"); /* It gives a handshake 30 s. */
        return fail(attempt, strstr(value, "ERR_CERT_") ? "verify" : stage, value);
    }
    if (!devtools_value(reply, "stream", value)) {
        return fail(attempt, stage, reply);
    }
    /* The browser holds the body until then. */
    char parameters[2 * DEVTOOLS_VALUE_BYTES];
    (void)snprintf(parameters, sizeof parameters, "\"handle\":\"%s\"", value);
    return (devtools_send("IO.close", parameters) && devtools_reply(now_us() + PATIENCE_US, -1)) ||
           fail(attempt, stage, "Chromium has ended");
}

bool browser_load(const struct connection *connection) {
    const struct setup *setup = connection->setup;
    struct attempt *attempt = connection->attempt;
    bool ipv6 = strchr(setup->host_name, ':') != NULL;
    char parameters[BUFSIZ];
    (void)snprintf(parameters, sizeof parameters,
                   "\"frameId\":\"%s\",\"url\":\"https://%s%.255s%s:%ld%.64s\","
                   "\"options\":{\"disableCache\":true,\"includeCredentials\":false}",
                   devtools_frame(), ipv6 ? "[" : "", setup->host_name, ipv6 ? "]" : "",
                   setup->port, setup->path);
    if (!open_listener() || !devtools_send("Network.loadNetworkResource", parameters)) {
        close_listener();
        return fail(attempt, "setup", "Chromium has ended");
    }
    int line = -1;
    const char *reply = NULL;
    while (!(reply = devtools_reply(connection->deadline_us, listener)) && errno == EAGAIN) {
        line = lend(connection);
    }
    bool late = !reply && errno == ETIMEDOUT;
    close_listener();
    const char *stage = read_notes(attempt, line);
    if (late) { /* Dissolving the connection resets it, and wakes the browser. */
        const struct sockaddr nobody = {.sa_family = AF_UNSPEC};
        if (connect(connection->socket, &nobody, sizeof nobody) == 0) {
            (void)devtools_reply(now_us() + PATIENCE_US, -1);
        }
    }
    bool loaded = late ? fail_system(attempt, stage, ETIMEDOUT) : judge(attempt, reply, stage);
    copy_secrets(loaded);
    return loaded;
}
