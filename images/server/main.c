/* pqtls-server MODULE [METER] < SITES: an HTTPS server on a module's TLS library. It says ACCEPT
 * once it listens. A site is a line, as testbed/stacks/others/server.py writes it:
 *
 *     ADDRESS PORT GROUP SUITE SCHEME TICKETS IDENTITY_FILE CLIENT_ROOT_FILE|-
 *
 * Each connection has a thread to itself, so the thread's CPU time is the connection's. */
#include "serve.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { MAX_SITES = 1024, SPARE_THREADS = 4, SITE_WORDS = 8, SILENCE_S = 3600 };

static struct module module;
static struct site sites[MAX_SITES];
static int epoll, meter;
static atomic_int idle;

/* One thread wakes for a site, and watches it again once it has accepted. */
static bool watch(struct site *site, int operation) {
    struct epoll_event event = {.events = EPOLLIN | EPOLLONESHOT, .data.ptr = site};
    return epoll_ctl(epoll, operation, site->listener, &event) == 0;
}

/* Accepted sockets inherit the options. Go sets TCP_NODELAY by default, and nginx does too. The
 * time limit only frees the thread of a client whose last packets were lost. */
static bool listen_at(struct site *site) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(site->port)};
    const struct timeval silence = {.tv_sec = SILENCE_S};
    const int on = 1;
    site->listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    return site->listener >= 0 && inet_pton(AF_INET, site->address, &address.sin_addr) == 1 &&
           setsockopt(site->listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
           setsockopt(site->listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
           setsockopt(site->listener, SOL_SOCKET, SO_RCVTIMEO, &silence, sizeof silence) == 0 &&
           bind(site->listener, (struct sockaddr *)&address, sizeof address) == 0 &&
           listen(site->listener, SOMAXCONN) == 0 && watch(site, EPOLL_CTL_ADD);
}

static uint16_t number(const char *word) {
    return (uint16_t)strtoul(word, NULL, 0);
}

static void open_site(struct site *site, char *line) {
    char *words[SITE_WORDS];
    char error[MODULE_ERROR_BYTES];
    for (int i = 0; i < SITE_WORDS; i++) {
        words[i] = strsep(&line, " \n");
        if (!words[i]) {
            errx(2, "a site has %d words", SITE_WORDS);
        }
    }
    (void)snprintf(site->address, sizeof site->address, "%s", words[0]);
    site->port = number(words[1]);
    struct module_config config = {.server = true,
                                   .group = number(words[2]),
                                   .suite = number(words[3]),
                                   .scheme = number(words[4]),
                                   .tickets = (uint8_t)number(words[5]),
                                   .identity = words[6],
                                   .roots = strcmp(words[7], "-") ? words[7] : NULL};
    site->context = module.context(&config, error);
    if (!site->context) {
        errx(1, "[error] %s", error);
    }
    if (!listen_at(site)) {
        err(1, "[error] cannot listen on %s:%d", site->address, site->port);
    }
}

static void *work(void *unused);

static void add_thread(void) {
    pthread_t thread;
    idle++;
    if (pthread_create(&thread, NULL, work, NULL) != 0) {
        idle--; /* At the engine's limit, connections wait for a thread that is free. */
    }
}

/* The kernel wakes the thread that waited last, so a few warm ones do all the work. */
static void *work(void *unused) {
    struct epoll_event event;
    module.warm_thread();
    while (TEMP_FAILURE_RETRY(epoll_wait(epoll, &event, 1, -1)) == 1) {
        struct site *site = event.data.ptr;
        struct sockaddr_in peer = {0};
        socklen_t size = sizeof peer;
        int socket = accept(site->listener, (struct sockaddr *)&peer, &size);
        if (!watch(site, EPOLL_CTL_MOD)) {
            break;
        }
        if (socket >= 0) {
            if (--idle < SPARE_THREADS / 2) {
                add_thread();
            }
            serve(&module, site, socket, ntohs(peer.sin_port), meter);
            idle++;
        }
    }
    err(1, "cannot wait for a connection");
    return unused;
}

int main(int argc, char **argv) {
    char line[BUFSIZ];
    if (argc != 2 && argc != 3) {
        errx(2, "usage: pqtls-server MODULE [METER] < SITES");
    }
    if (!module_load(argv[1], &module, line)) {
        errx(1, "[error] %s", line);
    }
    meter = argv[2] ? open(argv[2], O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;
    epoll = epoll_create1(0);
    if ((argv[2] && meter < 0) || epoll < 0) {
        err(1, "cannot start");
    }
    for (int count = 0; count < MAX_SITES && fgets(line, sizeof line, stdin); count++) {
        open_site(&sites[count], line);
    }
    module.warm_thread(); /* The first is slow. */
    for (int i = 0; i < SPARE_THREADS; i++) {
        add_thread();
    }
    if (puts("ACCEPT") < 0 || fflush(stdout) != 0) {
        return 1;
    }
    for (;;) {
        pause();
    }
}
