/* How a hybrid joins its two halves. docs/guides/providers.md gives the formats. */
#include "provider.h"

/* Where each half begins. For a plain algorithm, `classical_bytes` is 0. */
struct offsets hybrid_offsets(const struct algorithm *algorithm, size_t classical_bytes,
                              size_t post_quantum_bytes) {
    if (algorithm->post_quantum_first)
        return (struct offsets){.classical = post_quantum_bytes, .post_quantum = 0};
    size_t prefix = algorithm->sig != NULL && algorithm->classical != NULL ? PREFIX_BYTES : 0;
    return (struct offsets){.classical = prefix, .post_quantum = prefix + classical_bytes};
}

void hybrid_write_prefix(uint8_t *out, size_t classical_bytes) {
    for (size_t i = 0; i < PREFIX_BYTES; i++)
        out[i] = (uint8_t)(classical_bytes >> (8 * (PREFIX_BYTES - 1 - i)));
}

/* Takes the prefix and the classical part off the front of `rest`. */
bool hybrid_take_classical(struct bytes *rest, struct bytes *classical) {
    if (rest->size < PREFIX_BYTES)
        return FAIL(PROV_R_BAD_LENGTH, "%zu bytes are too few for a hybrid", rest->size);
    size_t size = 0;
    for (size_t i = 0; i < PREFIX_BYTES; i++)
        size = size << 8 | rest->data[i];
    if (size > rest->size - PREFIX_BYTES)
        return FAIL(PROV_R_BAD_LENGTH, "a hybrid of %zu bytes claims a classical part of %zu",
                    rest->size, size);
    *classical = (struct bytes){rest->data + PREFIX_BYTES, size};
    *rest = (struct bytes){classical->data + size, rest->size - PREFIX_BYTES - size};
    return true;
}
