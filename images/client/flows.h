/* The connections on the link, each from its first packet to its last.
 *
 * An attempt ends with its response, but its close belongs in the capture too, and a lossy link can
 * draw that out. The capture itself shows when it is over, whichever stack holds the socket. */
#ifndef PQTLS_FLOWS_H
#define PQTLS_FLOWS_H

#include "block.h"

#include <stdint.h>

/* The link keeps a state for each `client port % LINK_STATES`; see analysis/model/link.py. */
enum { LINK_STATES = 512, FIRST_PORT = 10240, PORTS = 20480 };

/* What the headers of a captured packet say. */
struct heard {
    long at_us; /* By the capture's clock. */
    long client_port;
    bool from_server;
    bool fin, reset;
    uint32_t end, ack; /* The sequence numbers that follow it, and that it acknowledges. */
};

struct flow {
    long port; /* The client's. 0 while its link state is free. */
    bool running;
    bool begun, reset;
    bool client_ends; /* Its last ACK came after its FIN, so nothing tells when that arrives. */
    struct {
        bool sent, acknowledged;
        uint32_t end;
    } fins[2];     /* The client's, and the server's. */
    long heard_us; /* Its latest packet, or its attempt's end. */
    /* It is over after a silence of `close_us` while a FIN is awaited, and else of `trip_us`. */
    long close_us, trip_us;
    struct farewell farewell;
    long repeats; /* Of that. */
};

/* Fills in `heard`, but for its time. Returns false if the frame is of no kind that it knows. */
bool flow_parse(const unsigned char *frame, size_t size, long link_type, union address server,
                const struct watched *watched, struct heard *heard);
void flow_hear(struct flow *flow, const struct heard *heard);
void flow_end_attempt(struct flow *flow, const struct attempt *attempt, const struct turn *turn,
                      bool udp);
/* Frees the flow if it is over, and returns whether it is free. */
bool flow_retire(struct flow *flow, long time_us);
void flow_free(struct flow *flow);

#endif
