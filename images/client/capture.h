/* The capture, taken by the client itself.
 *
 * The kernel stamps each packet and puts it in a ring before the socket sees it. So nothing has
 * to wake up during a handshake, and a drain after the last one cannot miss its last packets. */
#ifndef PQTLS_CAPTURE_H
#define PQTLS_CAPTURE_H

#include <net/if.h>
#include <pcap/pcap.h>
#include <stdbool.h>

/* From the IETF's draft opsawg-pcaplinktype. */
enum { LINK_TYPE_ETHERNET = 1, LINK_TYPE_RAW = 101, LINK_TYPE_COOKED = 113 };

/* pcapng's packet blocks alone. The secrets, which are known last, must stand before them. */
struct packets {
    FILE *file;
    long count;
    long bytes;
    long truncated;
};

struct capture {
    /* Where a frame belongs, or NULL if nowhere. */
    struct packets *(*sort)(const unsigned char *frame, size_t size, long at_us);
    pcap_t *handle;
    long link_type; /* As a file's header must give it. */
    char interface[IF_NAMESIZE];
    long dropped; /* By the handles before this one. */
    bool broken;
};

/* Starts, or goes on with another interface. */
bool capture_on(struct capture *capture, const char *interface, const char *filter, long mtu_bytes);
/* These three are safe on a capture that is off. */
void capture_drain(struct capture *capture);
/* Drains it, and counts all that the kernel has dropped so far. */
long capture_drops(struct capture *capture);
void capture_off(struct capture *capture);
/* Whether it is time to end their block: they are held in memory. */
bool packets_full(const struct packets *packets);

#endif
