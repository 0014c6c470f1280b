/* pqtls-load: loads a server with handshakes, as standard input orders, and captures a sample.
 *
 * It takes the orders of pqtls-client and leaves the same files for a block, which hold only the
 * sample. In place of `turn` and `go` it has `load`, which is answered as `pqtls-print` would, with
 * the turn's `totals` and `arrivals`. With a `count` of 0, it only makes the setup ready. */
#include "../client/block.h"
#include "../client/context.h"
#include "turn.h"

#include <err.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

enum { MOST_FILES = 32768 }; /* As in images/bin/pqtls-serve. */
static const long FIRST_PATIENCE_US = 120L * US_PER_S;

static struct setup setups[MAX_SETUPS];
static struct target targets[MAX_SETUPS];
static long setup_count;
static union address server;
static struct watched watched = {.first_port = SAMPLE_PORT, .ports = SAMPLE_PORTS};
static struct block block;

static struct packets *sort_packet([[maybe_unused]] const unsigned char *frame,
                                   [[maybe_unused]] size_t size, [[maybe_unused]] long at_us) {
    return &block.packets;
}

static struct capture capture = {.sort = sort_packet};

struct order {
    const char *interface;
    struct turn turn; /* Its `setup`, `cell` and `round`. */
    long count, span_us, patience_us, seed;
    long in_series, held;
    long new_ticket; /* In mutual TLS, each block must show the handshake that gave the ticket. */
};

static bool parse_load(char *fields, struct order *order) {
    const struct field known[] = {
        {"interface", &order->interface, NULL, 1, 0},
        {"setup", NULL, &order->turn.setup, 0, setup_count - 1},
        {"cell", NULL, &order->turn.cell, 0, LONG_MAX},
        {"round", NULL, &order->turn.round, 0, LONG_MAX},
        {"count", NULL, &order->count, 0, MAX_ARRIVALS},
        {"span_us", NULL, &order->span_us, 0, LONG_MAX / 4},
        {"patience_us", NULL, &order->patience_us, 1, LONG_MAX / 4},
        {"seed", NULL, &order->seed, 0, UINT32_MAX},
        {"in_series", NULL, &order->in_series, 0, 1},
        {"held", NULL, &order->held, 0, 1},
        {"new_ticket", NULL, &order->new_ticket, 0, 1},
        {0},
    };
    return parse_fields(fields, known) && setup_count;
}

static long own_cpu_us(void) {
    return clock_us(CLOCK_PROCESS_CPUTIME_ID);
}

/* A record that has `gave_up` fails its cell. */
static void record(const struct order *order, const struct attempt *attempt, bool first,
                   bool gave_up) {
    struct place place = {&order->turn, block.turns, block.attempts, first, -1};
    if (attempt->start_us) {
        block_record(&block, &place, attempt, gave_up);
        block.attempts++;
    }
}

static bool give_contexts(struct target *target, const struct order *order) {
    struct attempt failure = attempt_new(-1);
    struct setup *setup = target->setup;
    setup->context = setup->context ? setup->context : context_new(setup, &block.key_log, &failure);
    target->quick = setup->context ? context_new(setup, &block.key_log, &failure) : NULL;
    if (target->quick) {
        shortcuts_trust_all(target->quick);
        return true;
    }
    record(order, &failure, true, true);
    return false;
}

/* One full handshake, verified, from which the others take their shortcuts and their ticket. */
static bool make_first(struct target *target, const struct order *order) {
    struct load_turn first = {.target = target,
                              .role = FIRST,
                              .count = 1,
                              .patience_us = FIRST_PATIENCE_US,
                              .in_series = true,
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    load_turn_take(&first);
    bool answered = first.arrivals[0].fate == ANSWERED;
    record(order, first.fault.start_us ? &first.fault : &first.sample, true, !answered);
    free(first.arrivals);
    return answered;
}

static bool equip(struct target *target, const struct order *order) {
    if (target->quick) {
        return !(target->setup->resumed && order->new_ticket) || make_first(target, order);
    }
    if (give_contexts(target, order) && make_first(target, order)) {
        return true;
    }
    SSL_CTX_free(target->quick);
    target->quick = NULL;
    return false;
}

static bool print_turn(const struct load_turn *turn, bool broken) {
    char totals[256];
    int totals_size =
        snprintf(totals, sizeof totals,
                 "{\"start_us\": %ld, \"cpu_us\": %ld, \"threads\": %ld, \"sent_bytes\": %ld, "
                 "\"received_bytes\": %ld, \"stolen_us\": %ld, \"broken\": %d}",
                 turn->start_us, turn->cpu_us, turn->threads, turn->sample.sent_bytes,
                 turn->sample.received_bytes, turn->stolen_us, broken);
    char *rows = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&rows, &size);
    for (long i = 0; stream && i < turn->made; i++) {
        const struct arrival *each = &turn->arrivals[i];
        (void)fprintf(stream, "%ld,%ld,%ld,%ld,%d\n", each->due_us, each->late_us, each->connect_us,
                      each->done_us, each->fate);
    }
    bool printed = stream && fclose(stream) == 0 &&
                   printf("totals=%d arrivals=%zu\n%s%s", totals_size, size, totals, rows) > 0;
    free(rows);
    return printed && fflush(stdout) == 0;
}

static bool load(const struct order *order) {
    struct load_turn turn = {.target = &targets[order->turn.setup],
                             .role = order->held ? HELD : QUICK,
                             .count = order->count,
                             .span_us = order->span_us,
                             .patience_us = order->patience_us,
                             .seed = order->seed,
                             .in_series = order->in_series,
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    if ((!block.record && !block_open(&block, 0, &capture, own_cpu_us)) ||
        !watch(&capture, order->interface, &watched, setups, setup_count)) {
        return false;
    }
    bool equipped = equip(turn.target, order);
    if (equipped && turn.count) {
        load_turn_take(&turn);
    }
    record(order, &turn.sample, false, false);
    record(order, &turn.fault, false, true);
    block.turns++;
    capture_drain(&capture);
    bool printed = print_turn(&turn, !equipped || turn.fault.start_us);
    free(turn.arrivals);
    return printed;
}

static bool finish_block(void) {
    capture_off(&capture);
    return block.record && block_end(&block) && block_close(&block);
}

/* Returns the exit status: 2 for a bad order, and 1 for any other fault. */
static int obey(char *fields) {
    const char *word = strsep(&fields, "\t");
    struct order order = {0};
    if (strcmp(word, "setup") == 0 && setup_count < MAX_SETUPS) {
        targets[setup_count] = (struct target){.setup = &setups[setup_count], .server = server};
        return parse_setup(fields, &setups[setup_count++]) ? 0 : 2;
    }
    if (strcmp(word, "load") == 0) {
        return parse_load(fields, &order) ? !load(&order) : 2;
    }
    if (strcmp(word, "report") == 0) {
        return !block_report(&block);
    }
    if (strcmp(word, "end") == 0) {
        return !(finish_block() && puts("{\"closed_blocks\": 1}") >= 0 && fflush(stdout) == 0);
    }
    warnx("'%s' is no order, or is one too many", word);
    return 2;
}

static bool allow_many_files(void) {
    struct rlimit files = {0};
    bool known = getrlimit(RLIMIT_NOFILE, &files) == 0;
    files.rlim_cur = files.rlim_max < MOST_FILES ? files.rlim_max : MOST_FILES;
    files.rlim_cur = files.rlim_cur * 3 / 8; /* Fewer connections than nginx takes. */
    return known && setrlimit(RLIMIT_NOFILE, &files) == 0;
}

int main(int argc, char **argv) {
    if (argc != 3 || !parse_address(argv[1], &server) ||
        !parse_number(argv[2], 68, 65535, &watched.mtu_bytes)) {
        errx(2, "usage: pqtls-load SERVER_IP LARGEST_MTU < ORDERS");
    }
    if (signal(SIGPIPE, SIG_IGN) == SIG_ERR || prctl(PR_SET_TIMERSLACK, 1L) != 0 ||
        !allow_many_files()) {
        err(1, "cannot start");
    }
    (void)mallopt(M_TRIM_THRESHOLD, INT_MAX); /* Or each burst would fault its pages in anew. */
    watched.server = argv[1];
    char *line = NULL;
    size_t size = 0;
    int status = 0;
    while (status == 0 && getline(&line, &size, stdin) >= 0) {
        line[strcspn(line, "\n")] = '\0';
        status = obey(line);
    }
    free(line);
    (void)finish_block();
    for (long i = 0; i < setup_count; i++) {
        shortcuts_forget(&targets[i].memory);
        SSL_SESSION_free(setups[i].session);
        SSL_CTX_free(targets[i].quick);
        SSL_CTX_free(setups[i].context);
        free(setups[i].line);
    }
    return status;
}
