#include "flows.h"
#include "../meter/clock.h"

#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <pcap/sll.h>
#include <string.h>
#include <unistd.h>

enum {
    CLOSE_US = US_PER_S,
    LOSSY_CLOSE_US = 10 * US_PER_S, /* So long a silence takes four lost FINs in a row, or more. */
    MOST_REPEATS = 8,               /* A server that is closing too would answer each one. */
};

/* Returns the length of the IP header, or 0. */
static size_t parse_ip(const unsigned char *bytes, size_t size, union address server,
                       struct heard *heard, size_t *payload_bytes, int *protocol) {
    struct iphdr v4;
    struct ip6_hdr v6;
    if (server.any.sa_family == AF_INET && size >= sizeof v4) {
        memcpy(&v4, bytes, sizeof v4);
        heard->from_server = v4.saddr == server.v4.sin_addr.s_addr;
        *payload_bytes = ntohs(v4.tot_len) - ((size_t)v4.ihl * 4);
        *protocol = v4.protocol;
        return (size_t)v4.ihl * 4;
    }
    if (server.any.sa_family == AF_INET6 && size >= sizeof v6) {
        memcpy(&v6, bytes, sizeof v6);
        heard->from_server = IN6_ARE_ADDR_EQUAL(&v6.ip6_src, &server.v6.sin6_addr);
        *payload_bytes = ntohs(v6.ip6_plen);
        *protocol = v6.ip6_nxt;
        return sizeof v6;
    }
    return 0;
}

bool flow_parse(const unsigned char *frame, size_t size, long link_type, union address server,
                const struct watched *watched, struct heard *heard) {
    size_t at = link_type == LINK_TYPE_ETHERNET ? ETHER_HDR_LEN
                : link_type == LINK_TYPE_COOKED ? SLL_HDR_LEN
                : link_type == LINK_TYPE_RAW    ? 0
                                                : size;
    size_t payload_bytes = 0;
    int protocol = 0;
    size_t ip_bytes =
        at < size ? parse_ip(frame + at, size - at, server, heard, &payload_bytes, &protocol) : 0;
    /* UDP has its ports where TCP has. */
    struct tcphdr tcp = {0};
    size_t wanted = protocol == IPPROTO_TCP ? sizeof tcp : 2 * sizeof tcp.source;
    if (!ip_bytes || at + ip_bytes + wanted > size) {
        return false;
    }
    memcpy(&tcp, frame + at + ip_bytes, wanted);
    /* On loopback, both ends have the server's address. */
    heard->from_server &=
        ntohs(tcp.source) >= watched->lowest_site && ntohs(tcp.source) <= watched->highest_site;
    heard->client_port = ntohs(heard->from_server ? tcp.dest : tcp.source);
    heard->fin = tcp.fin;
    heard->reset = tcp.rst;
    heard->end = ntohl(tcp.seq) + (uint32_t)(payload_bytes - ((size_t)tcp.doff * 4)) + tcp.fin;
    heard->ack = ntohl(tcp.ack_seq);
    return true;
}

void flow_hear(struct flow *flow, const struct heard *heard) {
    __typeof__(*flow->fins) *own = &flow->fins[heard->from_server];
    __typeof__(*flow->fins) *other = &flow->fins[!heard->from_server];
    flow->begun = true;
    flow->heard_us = now_us();
    flow->reset |= heard->reset;
    if (other->sent && !other->acknowledged && heard->ack == other->end) {
        other->acknowledged = true;
        flow->client_ends |= !heard->from_server && own->sent;
    }
    if (heard->fin) {
        own->sent = true;
        own->end = heard->end;
    }
    bool unheard = flow->farewell.size && heard->at_us > flow->farewell.crossed_us;
    if (heard->from_server && unheard && flow->repeats++ < MOST_REPEATS) {
        (void)send(flow->farewell.socket, flow->farewell.datagram, flow->farewell.size, 0);
    }
}

void flow_end_attempt(struct flow *flow, const struct attempt *attempt, const struct turn *turn,
                      bool udp) {
    long most_us = turn->lossy ? LOSSY_CLOSE_US : CLOSE_US + attempt->total_us;
    /* A real path adds to the link's round trip, and a handshake takes one at least. */
    long trip_us = attempt->farewell.size ? attempt->farewell.wait_us : attempt->connect_us;
    trip_us = trip_us < most_us ? trip_us : most_us;
    flow->running = false;
    flow->heard_us = now_us();
    flow->farewell = attempt->farewell;
    flow->trip_us = trip_us > turn->trip_us ? trip_us : turn->trip_us;
    flow->close_us = udp || attempt->timed_out ? flow->trip_us : most_us + turn->trip_us;
}

void flow_free(struct flow *flow) {
    if (flow->farewell.size) {
        (void)close(flow->farewell.socket);
    }
    *flow = (struct flow){0};
}

bool flow_retire(struct flow *flow, long time_us) {
    if (flow->port && !flow->running) {
        bool closed = flow->fins[0].acknowledged && flow->fins[1].acknowledged;
        long silence_us = flow->reset || closed ? flow->trip_us : flow->close_us;
        if ((closed && !flow->client_ends) || !flow->begun ||
            time_us - flow->heard_us >= silence_us) {
            flow_free(flow);
        }
    }
    return !flow->port;
}
