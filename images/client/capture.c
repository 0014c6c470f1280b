#include "capture.h"

#include <err.h>
#include <net/ethernet.h>
#include <stdint.h>
#include <string.h>

/* The ring has fixed slots. One handshake with the largest UOV key, 2.9 MB, fills 5,500 at the
 * smallest MTU, and its ACKs as many again. */
enum { RING_PACKETS = 16384, SLOT_OVERHEAD_BYTES = 128, FULL_BYTES = 64 << 20 };
/* Slots are larger than this only on a real host's path, whose offloads fill them. */
enum { JUMBO_BYTES = 9000 };
/* From the IETF's draft opsawg-pcapng. */
enum { PACKET_BLOCK = 6 };

static bool set_filter(pcap_t *handle, const char *filter) {
    struct bpf_program program;
    if (pcap_compile(handle, &program, filter, 1, PCAP_NETMASK_UNKNOWN) != 0) {
        return false;
    }
    bool set = pcap_setfilter(handle, &program) == 0;
    pcap_freecode(&program);
    return set;
}

long capture_drops(struct capture *capture) {
    struct pcap_stat statistics = {0};
    capture_drain(capture);
    capture->broken |= capture->handle && pcap_stats(capture->handle, &statistics) != 0;
    return capture->dropped + statistics.ps_drop;
}

void capture_off(struct capture *capture) {
    capture->dropped = capture_drops(capture);
    if (capture->handle) {
        pcap_close(capture->handle);
        capture->handle = NULL;
    }
}

bool capture_on(struct capture *capture, const char *interface, const char *filter,
                long mtu_bytes) {
    if (capture->handle && strcmp(interface, capture->interface) == 0) {
        return true;
    }
    capture_off(capture);
    (void)snprintf(capture->interface, sizeof capture->interface, "%s", interface);
    char error[PCAP_ERRBUF_SIZE] = "";
    int frame_bytes = (int)mtu_bytes + ETHER_HDR_LEN;
    int ring_bytes = RING_PACKETS * (frame_bytes + SLOT_OVERHEAD_BYTES);
    pcap_t *handle = pcap_create(interface, error);
    /* Without immediate mode, packets stay out of reach until a timer hands their block over. */
    if (handle && pcap_set_immediate_mode(handle, 1) == 0 &&
        pcap_set_snaplen(handle, frame_bytes) == 0 &&
        pcap_set_buffer_size(handle, mtu_bytes <= JUMBO_BYTES ? ring_bytes : FULL_BYTES) == 0 &&
        pcap_set_tstamp_precision(handle, PCAP_TSTAMP_PRECISION_NANO) == 0 &&
        pcap_activate(handle) >= 0 && set_filter(handle, filter) &&
        pcap_setnonblock(handle, 1, error) == 0) {
        capture->handle = handle;
        capture->link_type =
            pcap_datalink(handle) == DLT_RAW ? LINK_TYPE_RAW : pcap_datalink(handle);
    }
    if (!capture->handle) {
        warnx("cannot capture on %s: %s", interface, error[0] ? error : pcap_geterr(handle));
        if (handle) {
            pcap_close(handle);
        }
    }
    return capture->handle != NULL;
}

static void keep(u_char *user, const struct pcap_pkthdr *header, const u_char *frame) {
    uint64_t time_ns = ((uint64_t)header->ts.tv_sec * 1000000000) + header->ts.tv_usec;
    struct packets *packets =
        ((struct capture *)user)->sort(frame, header->caplen, (long)(time_ns / 1000));
    if (!packets) {
        return;
    }
    packets->count++;
    packets->bytes += header->caplen;
    packets->truncated += header->caplen < header->len;
    size_t padding = -header->caplen % 4;
    uint32_t head[] = {PACKET_BLOCK,   0,          0, time_ns >> 32, (uint32_t)time_ns,
                       header->caplen, header->len};
    uint32_t tail[] = {0, sizeof head + header->caplen + padding + sizeof(uint32_t)};
    head[1] = tail[1];
    /* The stream's error flag is checked when it is closed. */
    (void)fwrite(head, sizeof head, 1, packets->file);
    (void)fwrite(frame, header->caplen, 1, packets->file);
    (void)fwrite((char *)&tail[1] - padding, padding + sizeof tail[1], 1, packets->file);
}

void capture_drain(struct capture *capture) {
    if (capture->handle && pcap_dispatch(capture->handle, -1, keep, (u_char *)capture) < 0 &&
        !capture->broken) {
        warnx("the capture broke: %s", pcap_geterr(capture->handle));
        capture->broken = true;
    }
}

bool packets_full(const struct packets *packets) {
    return packets->bytes >= FULL_BYTES;
}
