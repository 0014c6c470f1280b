/* Follows the record boundaries of one direction of a TLS stream: RFC 8446, section 5.1.
 *
 * A library that reads ahead would take the server's ticket along with its Finished. Reading no
 * further than one record, as libssl does, makes the socket's count end at the Finished. */
#ifndef PQTLS_RECORDS_H
#define PQTLS_RECORDS_H

#include <stdbool.h>
#include <stddef.h>

enum { RECORD_HEADER_BYTES = 5, ENCRYPTED_RECORD = 23 };

struct records {
    long bytes;
    bool encrypted; /* One such record has begun. */
    unsigned char header[RECORD_HEADER_BYTES];
    size_t header_bytes;
    size_t body_left;
};

/* How much of `size` may be read at once. */
static inline size_t records_room(const struct records *records, size_t size) {
    size_t room =
        records->body_left ? records->body_left : RECORD_HEADER_BYTES - records->header_bytes;
    return size < room ? size : room;
}

static inline void records_add(struct records *records, const unsigned char *bytes, long count) {
    for (long at = 0; at < count;) {
        size_t step = records->body_left ? records_room(records, (size_t)(count - at)) : 1;
        if (records->body_left) {
            records->body_left -= step;
        } else {
            records->header[records->header_bytes++] = bytes[at];
        }
        if (records->header_bytes == RECORD_HEADER_BYTES) {
            records->encrypted |= records->header[0] == ENCRYPTED_RECORD;
            records->body_left = ((size_t)records->header[3] << 8) + records->header[4];
            records->header_bytes = 0;
        }
        at += (long)step;
        records->bytes += (long)step;
    }
}

#endif
