// Before a connection's SYN, the client sends this in a UDP datagram along the same path. The
// emulator keeps it, and draws that connection's losses, outages and jitter from its seed. They
// then depend on the cell and the attempt, and not on the port, which varies with timing.
#ifndef PQTLS_LINK_SEED_H
#define PQTLS_LINK_SEED_H

#include <stdint.h>

#define SEED_MARK UINT64_C(0x7071746c73656564) // "pqtlseed"

// In the host's byte order: the emulator runs on the client's machine.
struct seed_note {
    uint64_t mark;
    uint64_t client_port;
    uint64_t seed;
};

#endif
