#include "plan.h"
#include "../quic/quic.h"

#include <err.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const long MAX_COUNT = 10000;
static const long MAX_BODY_BYTES = 1L << 30;
static const long MAX_US = 30L * 24 * 3600 * 1000 * 1000;

bool parse_number(const char *text, long low, long high, long *value) {
    char *end = NULL;
    errno = 0;
    *value = strtol(text, &end, 10);
    if (errno != 0 || end == text || *end != '\0' || *value < low || *value > high) {
        warnx("'%s' is not a number from %ld to %ld", text, low, high);
        return false;
    }
    return true;
}

static bool parse_field(char *value, const struct field *fields) {
    const char *name = strsep(&value, "=");
    for (const struct field *field = fields; value && field->name; field++) {
        if (strcmp(name, field->name) != 0) {
            continue;
        }
        if (field->number) {
            return parse_number(value, field->low, field->high, field->number);
        }
        *field->text = value;
        return true;
    }
    warnx("'%s' is no field of this order, or has no value", name);
    return false;
}

bool parse_fields(char *rest, const struct field *fields) {
    for (const struct field *field = fields; field->name; field++) {
        if (field->number) {
            *field->number = field->low;
        }
    }
    while (rest) {
        if (!parse_field(strsep(&rest, "\t"), fields)) {
            return false;
        }
    }
    for (const struct field *field = fields; field->name; field++) {
        if (field->text && field->low && !*field->text) {
            warnx("the order lacks '%s'", field->name);
            return false;
        }
    }
    return true;
}

bool parse_setup(char *fields, struct setup *setup) {
    *setup = (struct setup){.line = fields ? strdup(fields) : NULL, .host_name = "", .path = "/"};
    const struct field known[] = {
        {"group", &setup->group, NULL, 1, 0},
        {"sigalg", &setup->sigalg, NULL, 1, 0},
        {"root", &setup->root, NULL, 1, 0},
        {"host_name", &setup->host_name, NULL, 0, 0},
        {"suite", &setup->suite, NULL, 0, 0},
        {"identity", &setup->identity, NULL, 0, 0},
        {"client_sigalg", &setup->client_sigalg, NULL, 0, 0},
        {"path", &setup->path, NULL, 0, 0},
        {"port", NULL, &setup->port, 1, 65535},
        {"resumed", NULL, &setup->resumed, 0, 1},
        {"cached", NULL, &setup->cached, 0, 1},
        {"tickets", NULL, &setup->tickets, 0, UINT8_MAX},
        {"early_data", NULL, &setup->early_data, 0, 1},
        {"compressed", NULL, &setup->compressed, 0, 1},
        {"reply", NULL, &setup->reply, 0, REPLY_NONE},
        {"body_bytes", NULL, &setup->body_bytes, 0, MAX_BODY_BYTES},
        {"quic", NULL, &setup->quic, 0, 1},
        {"padding_bytes", NULL, &setup->padding_bytes, 0, QUIC_INITIAL_WINDOW_BYTES},
        {"browser", NULL, &setup->browser, 0, 1},
        {"module", &setup->module_path, NULL, 0, 0},
        {"group_number", NULL, &setup->group_number, 0, UINT16_MAX},
        {"first_group_number", NULL, &setup->first_group_number, 0, UINT16_MAX},
        {"suite_number", NULL, &setup->suite_number, 0, UINT16_MAX},
        {"client_scheme_number", NULL, &setup->client_scheme_number, 0, UINT16_MAX},
        {0},
    };
    return parse_fields(setup->line, known);
}

bool parse_turn(char *fields, struct turn *turn) {
    const struct field known[] = {
        {"setup", NULL, &turn->setup, 0, MAX_SETUPS - 1},
        {"cell", NULL, &turn->cell, 0, MAX_CELLS - 1},
        {"round", NULL, &turn->round, 0, LONG_MAX},
        {"warmups", NULL, &turn->warmups, 0, MAX_COUNT},
        {"count", NULL, &turn->count, 1, MAX_COUNT},
        {"needed", NULL, &turn->needed, 0, MAX_COUNT},
        {"limit_us", NULL, &turn->limit_us, 0, MAX_US},
        {"failures", NULL, &turn->failures, 0, MAX_COUNT},
        {"lanes", NULL, &turn->lanes, 1, MAX_LANES},
        {"gap_us", NULL, &turn->gap_us, 0, MAX_US},
        {"patience_us", NULL, &turn->patience_us, 0, MAX_US},
        {"timeout_us", NULL, &turn->timeout_us, 1, MAX_US},
        {"trip_us", NULL, &turn->trip_us, 0, MAX_US},
        {"lossy", NULL, &turn->lossy, 0, 1},
        {"seed", NULL, &turn->seed, 0, LONG_MAX / 2},
        {0},
    };
    return parse_fields(fields, known);
}

bool parse_go(char *fields, struct go *go) {
    *go = (struct go){0};
    const struct field known[] = {
        {"interface", &go->interface, NULL, 1, 0},
        {"limit_us", NULL, &go->limit_us, 0, MAX_US},
        {0},
    };
    return parse_fields(fields, known);
}
