/* pqtls-audit ADDRESS PORT NAME ROOTS GROUPS SIGNATURES VERSIONS HELLO_BYTES SEGMENT_BYTES
 *             CUT GAP_MS SESSION SESSION_FILE TRANSPORT TIMEOUT_MS
 *
 * Makes one TLS connection, and prints what happened as lines of `KEY VALUE`.
 *
 * VERSIONS       `1.3`, or `1.2+` to offer TLS 1.2 too.
 * HELLO_BYTES    A shorter hello is filled up to this size, with its record's header.
 * SEGMENT_BYTES  TCP's maximum segment size, for both ways.
 * CUT            How the hello is sent: `whole`; as two `records`; as two `writes`; or in as many
 *                `segments` as it needs, each by itself. GAP_MS lies between two writes.
 * SESSION        `none`, `save` a ticket to SESSION_FILE, or `resume` with that file.
 * TRANSPORT      `tcp` or `quic`. QUIC has no segments, gaps or sessions here, and its CUT is
 *                `whole`, or `datagrams` to spread even a small hello over two. */
#include "audit.h"

#include <openssl/err.h>
#include <stdlib.h>

enum { ARGUMENTS = 16 };

int main(int argc, char **argv) {
    if (argc != ARGUMENTS) {
        (void)fputs("usage: see images/audit/main.c\n", stderr);
        return 2;
    }
    const struct request request = {
        .address = argv[1],
        .port = argv[2],
        .name = argv[3],
        .roots = argv[4],
        .groups = argv[5],
        .signatures = argv[6],
        .versions = argv[7],
        .hello_bytes = strtol(argv[8], NULL, 10),
        .segment_bytes = strtol(argv[9], NULL, 10),
        .cut = argv[10],
        .gap_ms = strtol(argv[11], NULL, 10),
        .session = argv[12],
        .session_file = argv[13],
        .transport = argv[14],
        .timeout_ms = strtol(argv[15], NULL, 10),
    };
    if (!handshake_and_report(&request)) {
        (void)fputs("OpenSSL cannot make this offer.\n", stderr);
        ERR_print_errors_fp(stderr);
        return 1;
    }
    return fflush(stdout) == 0 ? 0 : 1;
}
