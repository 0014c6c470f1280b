/* One connection of the load: TCP, the handshake, a request and its response. It never blocks. */
#ifndef PQTLS_CONVERSATION_H
#define PQTLS_CONVERSATION_H

#include "../client/connection.h"
#include "shortcuts.h"

#include <stdint.h>
#include <sys/queue.h>

/* Only the first range is captured. */
enum { SAMPLE_PORT = 10240, SAMPLE_PORTS = 6144, LOAD_PORT = 16384, LOAD_PORTS = 49152 };

/* As in analysis/store/capacity_evidence.py. */
enum fate {
    ANSWERED,
    GIVEN_UP,  /* The turn ended first. */
    NO_SOCKET, /* The generator had no file or port left. */
    REFUSED,   /* The server closed or reset the connection. */
    FAULT,     /* TLS or HTTP went wrong, which no load explains. */
};

/* `due_us` counts from the turn's start, and the other times from when it was due. -1: never. */
struct arrival {
    long due_us, late_us, connect_us, done_us;
    enum fate fate;
};

enum role {
    QUICK,  /* Takes every shortcut. */
    SAMPLE, /* Verifies, logs its keys and is captured. */
    FIRST,  /* A sample that never resumes. It fills the memory, and fetches the ticket. */
    HELD,   /* Never sends its Finished, and leaves its socket open. */
};

/* A setup, with what the generator keeps for it. */
struct target {
    struct setup *setup;
    union address server;
    SSL_CTX *quick;
    struct memory memory;
};

enum stage { EARLY_DATA, HANDSHAKE, REQUEST, RESPONSE, CLOSING, ENDED };

struct conversation {
    LIST_ENTRY(conversation) others;
    struct target *target;
    enum role role;
    struct arrival *arrival;
    long due_us; /* On the monotonic clock. */
    struct attempt attempt;
    struct connection connection;
    struct shortcuts shortcuts;
    enum stage stage;
    uint32_t awaited; /* EPOLLIN or EPOLLOUT. */
    long response_bytes, whole_bytes;
};

/* The caller has set the fields up to `due_us`. Each of these two returns whether the conversation
 * now waits for `awaited`. If not, it has its fate, and `conversation_close` must follow. */
bool conversation_open(struct conversation *own);
bool conversation_go_on(struct conversation *own);
/* It may still be waiting, and is then given up. */
void conversation_close(struct conversation *own);

#endif
