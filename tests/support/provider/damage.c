/* Seeded damage to a good key, ciphertext or signature. */
#include "harness.h"

#include <sys/mman.h>
#include <unistd.h>

#define FLIPS 12
#define COUNT(array) (sizeof(array) / sizeof *(array))

static uint64_t state;

/* By name, so that an algorithm meets the same damage whichever others are tested with it. */
void seed_random(const char *name) {
    state = 0;
    for (; *name != '\0'; name++)
        state = state * 257 + (uint8_t)*name;
}

/* Knuth's MMIX generator, whose high bits are the good ones. */
static size_t below(size_t limit) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 32) % limit;
}

void random_bytes(uint8_t *out, size_t size) {
    for (size_t i = 0; i < size; i++)
        out[i] = (uint8_t)below(256);
}

/*
 * Offers `input`, cut or padded to `size`. liboqs and OpenSSL are not built with ASan, so the copy
 * ends at an unreadable page: reading past it crashes in any code.
 */
static bool offer(const char *name, struct bytes input, size_t size, accepts_fn *accepts) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t room = (size / page + 1) * page;
    uint8_t *map =
        mmap(NULL, room + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(map != MAP_FAILED && mprotect(map + room, page, PROT_NONE) == 0);
    struct bytes copy = {map + room - size, size};
    memset(copy.data, 0xa5, size);
    memcpy(copy.data, input.data, size < input.size ? size : input.size);
    ERR_clear_error();
    bool accepted = accepts(name, copy);
    REQUIRE(munmap(map, room + page) == 0);
    return accepted;
}

int offer_wrong_sizes(const char *name, struct bytes good, accepts_fn *accepts) {
    size_t size = good.size;
    size_t shorter = below(size);
    size_t longer = size + 1 + below(size);
    const size_t sizes[] = {0,        1,        3,        4,      5,           shorter,
                            size / 2, size - 1, size + 1, longer, size + 65536};
    REQUIRE(offer(name, good, size, accepts));
    for (size_t i = 0; i < COUNT(sizes); i++)
        REQUIRE(!offer(name, good, sizes[i], accepts));
    return COUNT(sizes);
}

/* For what begins with the 4-byte length of a classical part. */
int offer_wrong_prefixes(const char *name, struct bytes good, accepts_fn *accepts) {
    uint32_t right;
    memcpy(&right, good.data, sizeof right);
    uint32_t length = be32toh(right);
    uint32_t size = (uint32_t)good.size;
    const uint32_t lengths[] = {0,    length - 1, length + 1, size - 4,  size - 3,
                                size, 0x7fffffff, 0xfffffffc, 0xffffffff};
    for (size_t i = 0; i < COUNT(lengths); i++) {
        uint32_t wrong = htobe32(lengths[i]);
        memcpy(good.data, &wrong, sizeof wrong);
        REQUIRE(!offer(name, good, good.size, accepts));
    }
    memcpy(good.data, &right, sizeof right);
    REQUIRE(offer(name, good, good.size, accepts));
    return COUNT(lengths);
}

/* Two flips in three are near the start, where headers, lengths and classical parts lie. */
int offer_flipped_bits(const char *name, struct bytes good, accepts_fn *accepts, bool must_refuse) {
    const size_t spans[] = {32, 160, good.size};
    REQUIRE(offer(name, good, good.size, accepts));
    for (size_t i = 0; i < FLIPS; i++) {
        size_t span = spans[i % COUNT(spans)];
        size_t at = below(span < good.size ? span : good.size);
        uint8_t bit = (uint8_t)(1U << below(8));
        good.data[at] ^= bit;
        bool accepted = offer(name, good, good.size, accepts);
        REQUIRE(!(accepted && must_refuse));
        good.data[at] ^= bit;
    }
    return FLIPS;
}
