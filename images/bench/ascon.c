/* Ascon's known answers, as its library ships them: entries of lines `NAME = HEX`, with CT last. */
#include "scheme.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KEY, NONCE, PLAIN, HEADER, SEALED, FIELDS };
enum { MAX_FIELD_BYTES = 64 };
static const char *const NAMES[FIELDS] = {"Key = ", "Nonce = ", "PT = ", "AD = ", "CT = "};

struct field {
    uint8_t data[MAX_FIELD_BYTES];
    size_t size;
};

static bool holds(struct field fields[]) {
    uint8_t output[MAX_FIELD_BYTES + TAG_BYTES];
    size_t size = fields[PLAIN].size;
    struct sealing it = {.key = fields[KEY].data,
                         .nonce = fields[NONCE].data,
                         .header = fields[HEADER].data,
                         .header_size = fields[HEADER].size,
                         .input = fields[PLAIN].data,
                         .output = output,
                         .size = size,
                         .tag = output + size};
    if (fields[SEALED].size != size + TAG_BYTES || !ascon_run(&it, true) ||
        memcmp(output, fields[SEALED].data, size + TAG_BYTES) != 0) {
        return false;
    }
    it.input = fields[SEALED].data;
    return ascon_run(&it, false) && memcmp(output, fields[PLAIN].data, size) == 0;
}

long ascon_check_vectors(void) {
    const char *path = getenv("PQTLS_ASCON_VECTORS");
    FILE *file = fopen(path ? path : "/usr/local/share/pqtls/ascon128.txt", "r");
    require(file, "cannot read Ascon's test vectors");
    struct field fields[FIELDS] = {0};
    long passed = 0;
    for (char line[256]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\r\n")] = '\0';
        for (size_t i = 0; i < FIELDS; i++) {
            if (strncmp(line, NAMES[i], strlen(NAMES[i])) == 0) {
                require(OPENSSL_hexstr2buf_ex(fields[i].data, MAX_FIELD_BYTES, &fields[i].size,
                                              line + strlen(NAMES[i]), '\0') &&
                            (i != SEALED || holds(fields)),
                        "Ascon fails one of its test vectors");
                passed += i == SEALED;
            }
        }
    }
    require(fclose(file) == 0 && passed > 0, "cannot read Ascon's test vectors");
    return passed;
}
