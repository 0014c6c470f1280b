/* browser.so: preloaded into Chromium, it swaps the browser's TCP socket for the attempt's own, and
 * counts the handshake's bytes. It changes none of them.
 *
 * The capture, the link's losses and the server's meter all know an attempt by its port, which a
 * browser cannot be told. Every other TCP connection is refused. */
#include "../meter/clock.h"
#include "../meter/real.h"
#include "../modules/records.h"
#include "handover.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

/* The socket whose handshake is under way. Only the network's thread uses it, and the rest. */
static atomic_int watched = -1;
static int line = -1;
static struct records sent, received;

static void stop_watching(void) {
    watched = -1;
    if (line >= 0) {
        (void)REAL(close)(line);
        line = -1;
    }
}

/* Returns the client's socket, or -1. */
static int borrow(void) {
    const struct sockaddr_un path = {AF_UNIX, HANDOVER_PATH};
    struct handover answer;
    struct msghdr *message = handover_message(&answer);
    int lent = -1;
    int own = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    bool answered = own >= 0 &&
                    REAL(connect)(own, (const struct sockaddr *)&path, sizeof path) == 0 &&
                    TEMP_FAILURE_RETRY(recvmsg(own, message, MSG_CMSG_CLOEXEC)) == 1;
    if (answered && CMSG_FIRSTHDR(message)) {
        memcpy(&lent, CMSG_DATA(CMSG_FIRSTHDR(message)), sizeof lent);
        stop_watching();
        line = own;
    } else if (own >= 0) {
        (void)REAL(close)(own);
    }
    return lent;
}

int connect(int socket, __CONST_SOCKADDR_ARG address, socklen_t length) {
    int protocol = 0;
    socklen_t size = sizeof protocol;
    if (getsockopt(socket, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) == 0 &&
        protocol == IPPROTO_TCP) {
        int lent = borrow();
        bool swapped = lent >= 0 && dup3(lent, socket, O_CLOEXEC) == socket;
        if (lent >= 0) {
            (void)REAL(close)(lent);
        }
        if (!swapped) {
            errno = ECONNREFUSED;
            return -1;
        }
        sent = received = (struct records){0};
        watched = socket;
    }
    return REAL(connect)(socket, address, length);
}

ssize_t read(int socket, void *bytes, size_t size) {
    if (socket < 0 || socket != watched) {
        return REAL(read)(socket, bytes, size);
    }
    ssize_t count = REAL(read)(socket, bytes, records_room(&received, size));
    records_add(&received, bytes, count);
    return count;
}

/* Its first encrypted flight ends with its Finished, and is one write. */
ssize_t send(int socket, const void *bytes, size_t size, int flags) {
    ssize_t count = REAL(send)(socket, bytes, size, flags);
    if (socket >= 0 && socket == watched && count > 0) {
        records_add(&sent, bytes, count);
        struct handover_note note = {sent.bytes, received.bytes, sent.encrypted ? now_us() : 0};
        (void)REAL(send)(line, &note, sizeof note, MSG_NOSIGNAL);
        if (sent.encrypted) {
            stop_watching();
        }
    }
    return count;
}

int close(int socket) {
    if (socket >= 0 && socket == watched) {
        stop_watching();
    }
    return REAL(close)(socket);
}
