/* How pqtls-client lends the browser an attempt's socket.
 *
 * When the browser begins a TCP connection, it calls at HANDOVER_PATH. The client answers with its
 * socket, or hangs up to refuse. The browser then sends a note for each write of its handshake. */
#ifndef PQTLS_HANDOVER_H
#define PQTLS_HANDOVER_H

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

#define HANDOVER_PATH "/tmp/pqtls-client/browser.socket"

struct handover_note {
    long sent_bytes;
    long received_bytes;
    long finished_us; /* When it wrote its Finished, on the monotonic clock; or 0. */
};

/* One byte, with room for one descriptor beside it. */
struct handover {
    char byte;
    struct iovec data;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message;
};

static inline struct msghdr *handover_message(struct handover *own) {
    *own = (struct handover){.data = {&own->byte, 1},
                             .message = {.msg_iov = &own->data,
                                         .msg_iovlen = 1,
                                         .msg_control = own->control,
                                         .msg_controllen = sizeof own->control}};
    return &own->message;
}

#endif
