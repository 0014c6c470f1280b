// One end's part in a plan of UDP packets. Both ends run it at once.
//
//   prints  the route's MTU, once its sockets are open
//   reads   "TAG COUNT", then COUNT lines "AT_NS STATE IP_BYTES" in order of time
//   prints  "sent", once it has sent them
//   reads   "LINGER_NS", how much longer to record
//   prints  "sent NUMBER TIME_NS" and "received NUMBER TIME_NS" lines, by its own clock
#include "common.h"
#include "model.h"
#include "probe.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { FIRST_CLIENT_PORT = 10 * LINK_STATES };
enum { HEADER_BYTES = 28, MAX_PACKETS = 1 << 18 };
enum { MAX_LAG_NS = 200000 };

struct label {
    uint32_t tag; // Tells this plan's packets from stragglers of an earlier one.
    uint32_t number;
};

static struct {
    int64_t at_ns;
    size_t state, size;
} plan[MAX_PACKETS];
static int64_t sent_ns[MAX_PACKETS], received_ns[MAX_PACKETS];
static int sockets[LINK_STATES];
static uint32_t tag;

static void set_option(int fd, int level, int name, int value) {
    if (setsockopt(fd, level, name, &value, sizeof value) < 0)
        err(1, "cannot set socket option %d", name);
}

static int open_socket(int local_port, struct in_addr peer, int peer_port) {
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    if (fd < 0)
        err(1, "cannot make a UDP socket");
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(fd, SOL_SOCKET, SO_RCVBUF, 1 << 22);
    set_option(fd, SOL_SOCKET, SO_TIMESTAMPNS, 1); // The kernel's stamp: our waking is not in it.
    set_option(fd, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO);
    struct sockaddr_in local = {.sin_family = AF_INET, .sin_port = htons(local_port)};
    struct sockaddr_in remote = {
        .sin_family = AF_INET, .sin_port = htons(peer_port), .sin_addr = peer};
    if (bind(fd, (struct sockaddr *)&local, sizeof local) < 0 ||
        connect(fd, (struct sockaddr *)&remote, sizeof remote) < 0)
        err(1, "cannot use UDP port %d", local_port);
    return fd;
}

static int open_sockets(bool is_client, struct in_addr peer, int server_port) {
    int epoll = epoll_create1(0);
    for (int state = 0; state < LINK_STATES; state++) {
        int port = FIRST_CLIENT_PORT + state;
        int fd =
            is_client ? open_socket(port, peer, server_port) : open_socket(server_port, peer, port);
        struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
        if (epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) < 0)
            err(1, "cannot watch a socket");
        sockets[state] = fd;
    }
    int mtu;
    socklen_t size = sizeof mtu;
    if (getsockopt(sockets[0], IPPROTO_IP, IP_MTU, &mtu, &size) < 0)
        err(1, "cannot read the MTU");
    answer("%d\n", mtu);
    return epoll;
}

static size_t read_plan(void) {
    double head[2], line[3];
    if (!read_numbers(head, 2) || head[0] > UINT32_MAX || head[1] > MAX_PACKETS)
        errx(2, "expected a tag and at most %d packets", MAX_PACKETS);
    tag = (uint32_t)head[0];
    size_t count = (size_t)head[1];
    for (size_t i = 0; i < count; i++) {
        if (!read_numbers(line, 3) || line[1] >= LINK_STATES || line[2] > UINT16_MAX ||
            line[2] < HEADER_BYTES + sizeof(struct label))
            errx(2, "packet %zu of the plan is missing or out of range", i);
        plan[i].at_ns = (int64_t)line[0];
        plan[i].state = (size_t)line[1];
        plan[i].size = (size_t)line[2];
    }
    return count;
}

static void send_packet(size_t number) {
    static uint8_t payload[UINT16_MAX];
    struct label label = {.tag = tag, .number = number};
    memcpy(payload, &label, sizeof label);
    sent_ns[number] = clock_ns(CLOCK_REALTIME);
    // A packet that the path refuses shows as one that did not arrive.
    if (send(sockets[plan[number].state], payload, plan[number].size - HEADER_BYTES, 0) < 0 &&
        errno != EMSGSIZE && errno != ECONNREFUSED)
        err(1, "cannot send");
}

static void receive_packet(int fd) {
    struct label label;
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(struct timespec))];
    } control;
    struct iovec part = {.iov_base = &label, .iov_len = sizeof label};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    if (recvmsg(fd, &message, MSG_DONTWAIT) != sizeof label || label.tag != tag ||
        label.number >= MAX_PACKETS)
        return;
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (!header || header->cmsg_type != SCM_TIMESTAMPNS)
        errx(1, "a packet came without its time");
    struct timespec stamp;
    memcpy(&stamp, CMSG_DATA(header), sizeof stamp);
    received_ns[label.number] = timespec_ns(stamp);
}

static void receive_all(int epoll) {
    struct epoll_event events[LINK_STATES];
    for (int ready; (ready = epoll_wait(epoll, events, LINK_STATES, 0)) > 0;)
        for (int i = 0; i < ready; i++)
            receive_packet(events[i].data.fd);
}

// True if there is input, or its end. Packets are collected every few milliseconds and not as they
// come, so that waking for them takes no time from the link.
static bool record_until(int epoll, int64_t until_ns) {
    static int64_t collect_ns;
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    for (int64_t now_ns; !input.revents && (now_ns = clock_ns(CLOCK_MONOTONIC)) < until_ns;) {
        if (now_ns >= collect_ns) {
            receive_all(epoll);
            collect_ns = now_ns + 4000000;
        }
        wait_until(&input, 1, until_ns < collect_ns ? until_ns : collect_ns);
    }
    return input.revents;
}

static void print_times(const char *kind, const int64_t *times_ns) {
    for (size_t i = 0; i < MAX_PACKETS; i++)
        if (times_ns[i] && printf("%s %zu %" PRId64 "\n", kind, i, times_ns[i]) < 0)
            err(1, "cannot answer");
}

void play(bool is_client, struct in_addr peer, int server_port) {
    be_punctual();
    int epoll = open_sockets(is_client, peer, server_port);
    size_t count = read_plan();
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    for (size_t i = 0; i < count; i++) {
        if (record_until(epoll, start_ns + plan[i].at_ns))
            errx(1, "stopped before the plan's end");
        // After a stall the plan moves back: catching up would overflow a short queue.
        int64_t lag_ns = clock_ns(CLOCK_MONOTONIC) - start_ns - plan[i].at_ns;
        if (lag_ns > MAX_LAG_NS)
            start_ns += lag_ns - MAX_LAG_NS;
        send_packet(i);
        if (i % 256 == 255) // An end that is always behind its plan never waits.
            receive_all(epoll);
    }
    answer("sent\n");
    (void)record_until(epoll, NEVER);
    double linger_ns;
    if (!read_numbers(&linger_ns, 1) ||
        record_until(epoll, clock_ns(CLOCK_MONOTONIC) + (int64_t)linger_ns))
        errx(1, "stopped before the recording's end");
    receive_all(epoll);
    print_times("sent", sent_ns);
    print_times("received", received_ns);
    if (fflush(stdout) != 0)
        err(1, "cannot answer");
}
