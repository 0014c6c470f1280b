// pqtls-probe: one end of a calibration. It measures nothing itself, and only reports.
//
//   listen [PORT]                  prints its TCP port, then the settings of the connection to it
//   connect ADDRESS PORT           prints the settings of its connection
//   client|server ADDRESS [PORT]   sends a plan of UDP packets, and records the peer's: see play.c
//
// PORT is always the server's.
#include "probe.h"
#include "common.h"

#include <err.h>
#include <linux/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { USUAL_UDP_PORT = 5001 };

static uint16_t parse_port(const char *text) {
    char *rest;
    unsigned long port = strtoul(text, &rest, 10);
    if (*rest || port == 0 || port > UINT16_MAX)
        errx(2, "not a port: %s", text);
    return (uint16_t)port;
}

static int open_tcp(void) {
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    // Closing with a reset leaves no port in TIME_WAIT that a handshake may want.
    struct linger reset = {.l_onoff = 1};
    struct timeval patience = {.tv_sec = 10};
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) < 0)
        err(1, "cannot make a TCP socket");
    return fd;
}

// Congestion control, initial window, segment size, and the peer's window (0 before Linux 5.4).
static void print_settings(int fd) {
    struct tcp_info info = {0};
    char congestion[32] = {0};
    socklen_t info_size = sizeof info;
    socklen_t name_size = sizeof congestion - 1;
    if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &info_size) < 0 ||
        getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, congestion, &name_size) < 0)
        err(1, "cannot read the TCP settings");
    answer("%s %u %u %u\n", congestion, info.tcpi_snd_cwnd, info.tcpi_snd_mss, info.tcpi_snd_wnd);
}

static void listen_once(uint16_t port) {
    const int on = 1;
    int listener = open_tcp();
    struct sockaddr_in local = {.sin_family = AF_INET, .sin_port = htons(port)};
    socklen_t size = sizeof local;
    if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        bind(listener, (struct sockaddr *)&local, size) < 0 || listen(listener, 1) < 0 ||
        getsockname(listener, (struct sockaddr *)&local, &size) < 0)
        err(1, "cannot listen");
    answer("%u\n", ntohs(local.sin_port));
    int fd = accept(listener, NULL, NULL);
    char hello;
    if (fd < 0 || recv(fd, &hello, 1, 0) != 1)
        err(1, "no connection came from the client");
    print_settings(fd);
}

static void connect_once(struct in_addr address, uint16_t port) {
    struct sockaddr_in peer = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = address};
    int fd = open_tcp();
    if (connect(fd, (struct sockaddr *)&peer, sizeof peer) < 0)
        err(1, "cannot reach the server");
    print_settings(fd);
    char hello = 0;
    if (send(fd, &hello, 1, MSG_NOSIGNAL) != 1)
        err(1, "cannot send");
    (void)recv(fd, &hello, 1, 0); // Ends with the server's reset, once that has read its settings.
}

int main(int argc, char **argv) {
    const char *role = argc > 1 ? argv[1] : "";
    bool is_client = strcmp(role, "client") == 0;
    if ((argc == 2 || argc == 3) && strcmp(role, "listen") == 0)
        listen_once(argc == 3 ? parse_port(argv[2]) : 0);
    else if (argc == 4 && strcmp(role, "connect") == 0)
        connect_once(parse_address(argv[2]), parse_port(argv[3]));
    else if ((argc == 3 || argc == 4) && (is_client || strcmp(role, "server") == 0))
        play(is_client, parse_address(argv[2]), argc == 4 ? parse_port(argv[3]) : USUAL_UDP_PORT);
    else
        errx(2, "usage: pqtls-probe listen [PORT] | connect ADDRESS PORT | "
                "client|server ADDRESS [PORT]");
    return 0;
}
