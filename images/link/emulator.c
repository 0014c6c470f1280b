// pqtls-link DEVICE CLIENT_ADDRESS: the link, for kernels without netem and for what netem cannot
// do.
//
// It makes the TUN device, says "ready", and writes each packet that is routed there back when the
// model says so. Each line of input sets a new link and is answered with "ready": the seed, then
// the fields of `struct direction` for up and for down, then 1 if all connections share one state
// and 0 if not, then the states to keep as they are, as 32 bits in each of 16 numbers. It exits
// when its input closes, and at once if it would lose a packet that the model has not.
#include "common.h"
#include "model.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { DIRECTION_FIELDS = 9, MASK_BITS = 32 };
enum { SHARED_FIELD = 1 + DIRECTIONS * DIRECTION_FIELDS, FIRST_MASK };
// Reading and writing take turns, so that a long flight one way delays neither.
enum { READS_A_TURN = 32, WRITES_A_TURN = 8 };

static int open_tun(const char *name) {
    struct ifreq request = {.ifr_flags = IFF_TUN | IFF_NO_PI};
    if (strlen(name) >= sizeof request.ifr_name)
        errx(2, "the device's name is too long: %s", name);
    memcpy(request.ifr_name, name, strlen(name));
    int tun = open("/dev/net/tun", O_RDWR | O_NONBLOCK);
    if (tun < 0 || ioctl(tun, TUNSETIFF, &request) < 0)
        err(1, "cannot make %s from /dev/net/tun", name);
    return tun;
}

static bool read_link(struct model *model) {
    double numbers[FIRST_MASK + LINK_STATES / MASK_BITS];
    if (!read_numbers(numbers, sizeof numbers / sizeof *numbers))
        return false;
    struct direction directions[DIRECTIONS];
    for (size_t i = 0; i < DIRECTIONS; i++) {
        const double *field = &numbers[1 + i * DIRECTION_FIELDS];
        directions[i] = (struct direction){.delay_ns = (int64_t)field[0],
                                           .jitter_ns = (int64_t)field[1],
                                           .loss_first = field[2],
                                           .loss_after_kept = field[3],
                                           .loss_after_lost = field[4],
                                           .rate_bit = field[5],
                                           .queue_packets = (int64_t)field[6],
                                           .outages = {field[7], (int64_t)field[8]}};
    }
    bool kept[LINK_STATES];
    for (size_t state = 0; state < LINK_STATES; state++) {
        uint64_t mask = (uint64_t)numbers[FIRST_MASK + state / MASK_BITS];
        kept[state] = mask >> state % MASK_BITS & 1;
    }
    model->shared = numbers[SHARED_FIELD] > 0;
    model_reset(model, directions, (uint64_t)numbers[0], kept);
    answer("ready\n");
    return true;
}

static void take_in(struct model *model, int tun, uint32_t client) {
    static uint8_t bytes[UINT16_MAX];
    for (int i = 0; i < READS_A_TURN; i++) {
        ssize_t size = read(tun, bytes, sizeof bytes);
        if (size < 0 && errno == EAGAIN)
            return;
        if (size < 0)
            err(1, "cannot read a packet");
        int index = model_classify(bytes, size, client);
        if (index < 0)
            continue; // The kernel's own IPv6 announcements.
        if (model_seed(model, bytes, size))
            continue;
        if (model_offer(model, index, bytes, size, clock_ns(CLOCK_MONOTONIC)) == NO_MEMORY)
            errx(1, "out of memory for the packets in flight");
    }
}

static void let_out(struct model *model, int tun) {
    for (int i = 0; i < WRITES_A_TURN; i++) {
        struct packet *packet = model_take(model, clock_ns(CLOCK_MONOTONIC));
        if (!packet)
            return;
        if (!packet->lost && write(tun, packet->bytes, packet->size) != (ssize_t)packet->size)
            err(1, "cannot write a packet");
        free(packet);
    }
}

int main(int argc, char **argv) {
    if (argc != 3)
        errx(2, "usage: pqtls-link DEVICE CLIENT_ADDRESS");
    uint32_t client = parse_address(argv[2]).s_addr;
    int tun = open_tun(argv[1]);
    // A line left in a buffer would never wake the loop.
    if (setvbuf(stdin, NULL, _IONBF, 0) != 0)
        err(1, "cannot unbuffer the input");
    be_punctual();

    static struct model model;
    model_reset(&model, (struct direction[DIRECTIONS]){0}, 0, (bool[LINK_STATES]){0});
    answer("ready\n");
    struct pollfd watched[] = {{.fd = tun, .events = POLLIN},
                               {.fd = STDIN_FILENO, .events = POLLIN}};
    do {
        wait_until(watched, 2, model_due_ns(&model));
        if (watched[0].revents)
            take_in(&model, tun, client);
        let_out(&model, tun);
    } while (!watched[1].revents || read_link(&model));
    return 0;
}
