/* The capture, taken by the client itself.
 *
 * The kernel stamps each packet and puts it in a ring before the socket sees it. So nothing has
 * to wake up during a handshake, and a drain after the last one cannot miss its last packets. */
#ifndef PQTLS_CAPTURE_H
#define PQTLS_CAPTURE_H

#include <net/if.h>
#include <pcap/pcap.h>
#include <stdbool.h>

struct capture {
    pcap_t *handle;
    /* pcapng's packet blocks alone. The secrets, which are known last, must stand before them. */
    FILE *file;
    long link_type; /* As that file's header must give it. */
    long packets;
    long bytes;
    char interface[IF_NAMESIZE];
    long dropped; /* Known once it is closed. */
    long truncated;
    bool broken;
};

/* Starts the file at `path`, or goes on with it on another interface. */
bool capture_on(struct capture *capture, const char *interface, const char *filter, long mtu_bytes,
                const char *path);
void capture_drain(struct capture *capture);
/* Whether it is time to end the block: the capture is held in memory. */
bool capture_is_full(const struct capture *capture);
/* Safe on a capture that did not open. Returns whether the file is whole. */
bool capture_close(struct capture *capture);

#endif
