/* The client's orders, as testbed/stacks/client_program.py writes them: one a line, a word and then
 * fields of the form NAME=VALUE, parted by tabs. A number that is left out is its least value. */
#ifndef PQTLS_PLAN_H
#define PQTLS_PLAN_H

#include "../modules/loader.h"

#include <openssl/ssl.h>
#include <stdbool.h>
#include <stddef.h>

enum { MAX_LANES = 64, MAX_SETUPS = 1024, MAX_CELLS = 4096, MAX_WAITING = 4096 };
/* The answer to expect: one of exactly `body_bytes`, anything at all, or none, to no request. */
enum { REPLY_LAB, REPLY_ANY, REPLY_NONE };

/* `setup`: what to offer, and to which port. It lasts as long as the client does. */
struct setup {
    char *line;        /* Owns the strings below. */
    const char *group; /* "default" leaves the whole offer as the library ships it. */
    const char *sigalg;
    const char *root;      /* A PEM file. */
    const char *host_name; /* Empty: no name is sent, and none is checked. */
    const char *suite;     /* The only cipher suite to offer. */
    const char *identity;  /* A PEM file with the client's certificate and key. */
    const char *client_sigalg;
    const char *path;
    long port;
    long resumed;
    long cached;  /* The server's cache holds the session that it resumes. */
    long tickets; /* Those that follow a full handshake. It reads them all, and uses none. */
    long early_data;
    long compressed;
    long reply;
    long body_bytes;
    long quic;
    long padding_bytes; /* Of QUIC's first flight. */

    /* In place of libssl: the browser, or a module, which takes its choices as code points. */
    long browser;
    const char *module_path;
    long group_number;
    long first_group_number;
    long suite_number;
    long client_scheme_number;

    /* Made in its first turn, and kept. */
    SSL_CTX *context;
    SSL_SESSION *session; /* To resume, or NULL. */
    long session_us;      /* When it was fetched. */
    struct module module;
    uintptr_t module_context;
    bool browser_has_ticket;
};

/* `turn`: a few attempts of one cell. It waits for `go`. */
struct turn {
    long setup; /* By their order, from 0. */
    long cell;  /* Its number within the block. */
    long round;
    long warmups;
    long count;    /* Attempts after the warm-ups. */
    long needed;   /* Those of them that are made even when the cell's time is up. */
    long limit_us; /* The cell's time in this block; 0 for no limit. */
    long failures; /* In a row, when the block began. */
    long lanes;
    long gap_us; /* Attempts start only at multiples of this; 0 for back to back. */
    /* An attempt that is older than this is a straggler: it holds up neither its lane, nor a turn
     * that has a patience too. 0: every attempt is waited for. */
    long patience_us;
    long timeout_us;
    long trip_us; /* The longest round trip that the link adds. */
    long lossy;   /* If set, a time-out is a result, and no sign of a broken cell. */
    long seed;    /* For the link, of the first attempt; each further one adds 1. 0: send none. */
};

/* `go`: takes the turns that wait, as far as the block has room, and drops the rest. */
struct go {
    const char *interface;
    long limit_us; /* No turn starts later. */
};

/* A text, which must be given if `low` is 1; or a number from `low` to `high`. */
struct field {
    const char *name;
    const char **text;
    long *number, low, high;
};

/* Each says what is wrong on standard error before it returns false. They cut `fields` up. */
bool parse_number(const char *text, long low, long high, long *value);
bool parse_fields(char *rest, const struct field *fields);
bool parse_setup(char *fields, struct setup *setup);
bool parse_turn(char *fields, struct turn *turn);
bool parse_go(char *fields, struct go *go);

#endif
