#include "devtools.h"
#include "../meter/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    BROWSER_READS = 3,
    BROWSER_WRITES = 4,
    REPLY_BYTES = 1 << 14,
    START_US = 120 * US_PER_S,
    LOOK_US = US_PER_S / 2,
    REST_US = 30 * US_PER_S,   /* The longest wait for it. */
    AT_REST_US = LOOK_US / 25, /* Of CPU time, between two looks. */
    PROCESS_GROUP_FIELD = 5,   /* These three as proc_pid_stat(5) numbers them. */
    USER_TIME_FIELD = 14,
    SYSTEM_TIME_FIELD = 15,
};

static pid_t browser;
static int requests = -1, replies = -1;
static long latest_id;
static char session[DEVTOOLS_VALUE_BYTES], frame[DEVTOOLS_VALUE_BYTES];
static char buffer[REPLY_BYTES];
static size_t buffered, handed_out;

const char *devtools_frame(void) {
    return frame;
}

bool devtools_send(const char *method, const char *parameters) {
    return dprintf(requests, "{\"id\":%ld,\"method\":\"%s\",\"params\":{%s}%s%s%s}%c", ++latest_id,
                   method, parameters, *session ? ",\"sessionId\":\"" : "", session,
                   *session ? "\"" : "", '\0') > 0;
}

static int read_more(long deadline_us, int other) {
    struct pollfd watched[] = {{replies, POLLIN, 0}, {other, POLLIN, 0}};
    long left_us = deadline_us - now_us();
    struct timespec left = timespec_of(left_us > 0 ? left_us : 0);
    if (TEMP_FAILURE_RETRY(ppoll(watched, 2, &left, NULL)) <= 0) {
        return ETIMEDOUT;
    }
    if (!watched[0].revents) {
        return EAGAIN;
    }
    buffered %= sizeof buffer; /* No reply is that long, and the rest of it passes for an event. */
    ssize_t count = read(replies, buffer + buffered, sizeof buffer - buffered);
    buffered += count > 0 ? (size_t)count : 0;
    return count > 0 ? 0 : EPIPE;
}

const char *devtools_reply(long deadline_us, int other) {
    char start[DEVTOOLS_VALUE_BYTES];
    size_t length = (size_t)snprintf(start, sizeof start, "{\"id\":%ld,", latest_id);
    int code = 0;
    while (code == 0) {
        buffered -= handed_out;
        memmove(buffer, buffer + handed_out, buffered);
        const char *end = memchr(buffer, '\0', buffered);
        handed_out = end ? (size_t)(end - buffer) + 1 : 0;
        if (end && strncmp(buffer, start, length) == 0) {
            return buffer;
        }
        code = end ? 0 : read_more(deadline_us, other);
    }
    errno = code;
    return NULL;
}

bool devtools_value(const char *reply, const char *name, char *value) {
    int length = snprintf(value, DEVTOOLS_VALUE_BYTES, "\"%s\":", name);
    const char *found = reply ? strstr(reply, value) : NULL;
    found = found ? found + length + (found[length] == '"') : "";
    return snprintf(value, DEVTOOLS_VALUE_BYTES, "%.*s", (int)strcspn(found, "\",}"), found) > 0;
}

static long ticks_in_group(const char *path) {
    char line[BUFSIZ];
    FILE *file = fopen(path, "re");
    /* The second field is the name, in brackets, which may hold anything. */
    char *rest = file && fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
    long group = 0, ticks = 0;
    for (int field = 2; rest && field <= SYSTEM_TIME_FIELD; field++) {
        long number = strtol(strsep(&rest, " "), NULL, 10);
        group = field == PROCESS_GROUP_FIELD ? number : group;
        ticks += field >= USER_TIME_FIELD ? number : 0;
    }
    if (file) {
        (void)fclose(file);
    }
    return group == browser ? ticks : 0;
}

long devtools_cpu_us(void) {
    glob_t found;
    long ticks = 0;
    if (browser && glob("/proc/[0-9]*/stat", GLOB_NOSORT, NULL, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc; i++) {
            ticks += ticks_in_group(found.gl_pathv[i]);
        }
        globfree(&found);
    }
    return ticks * US_PER_S / sysconf(_SC_CLK_TCK);
}

/* In a process group of its own. The pipes are made in this order, so no dup2 spoils the next. */
static bool spawn(void) {
    char *arguments[] = {"pqtls-browser", NULL};
    int to[2] = {-1, -1}, from[2] = {-1, -1};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    if (posix_spawn_file_actions_init(&actions) != 0 || posix_spawnattr_init(&attributes) != 0) {
        abort();
    }
    bool started =
        pipe2(to, O_CLOEXEC) == 0 && pipe2(from, O_CLOEXEC) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, to[0], BROWSER_READS) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, from[1], BROWSER_WRITES) == 0 &&
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP) == 0 &&
        posix_spawnp(&browser, *arguments, &actions, &attributes, arguments, environ) == 0;
    (void)posix_spawn_file_actions_destroy(&actions);
    (void)posix_spawnattr_destroy(&attributes);
    (void)close(to[0]);
    (void)close(from[1]);
    requests = to[1];
    replies = from[0];
    return started;
}

static bool ask(const char *method, const char *parameters, const char *name, char *value) {
    char found[DEVTOOLS_VALUE_BYTES];
    return devtools_send(method, parameters) &&
           devtools_value(devtools_reply(now_us() + START_US, -1), name, found) &&
           memcpy(value, found, sizeof found);
}

/* A browser goes on starting for seconds after it first answers. */
static void await_rest(void) {
    const struct timespec look = timespec_of(LOOK_US);
    long deadline_us = now_us() + REST_US;
    long before_us = 0, cpu_us = devtools_cpu_us();
    while (cpu_us - before_us > AT_REST_US && now_us() < deadline_us) {
        (void)nanosleep(&look, NULL);
        before_us = cpu_us;
        cpu_us = devtools_cpu_us();
    }
}

bool devtools_start(void) {
    char parameters[2 * DEVTOOLS_VALUE_BYTES];
    /* A page's id is also that of its frame. */
    if (!spawn() || !ask("Target.createTarget", "\"url\":\"about:blank\"", "targetId", frame)) {
        return false;
    }
    (void)snprintf(parameters, sizeof parameters, "\"targetId\":\"%s\",\"flatten\":true", frame);
    if (!ask("Target.attachToTarget", parameters, "sessionId", session)) {
        return false;
    }
    await_rest();
    return true;
}

void devtools_stop(void) {
    if (browser) {
        (void)kill(-browser, SIGKILL);
        (void)waitpid(browser, NULL, 0);
    }
}
