/* pqtls-client: makes the handshakes that standard input orders, and captures them. It lives on
 * from block to block, so that its contexts and tickets do.
 *
 * plan.h has the orders `setup`, `turn` and `go`. The first `go` opens a block, and `end` ends its
 * turns. During `go`, standard output gets the number of the block's measured attempts so far, at
 * most once a second. `wait` lets stragglers go on for up to a second. These three are answered
 * with a line of JSON, which `Status` in testbed/stacks/client.py describes. `report` has
 * `pqtls-measure report` print the oldest block, which must be closed. */
#include "../meter/clock.h"
#include "browser.h"
#include "devtools.h"
#include "turns.h"

#include <err.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { WAIT_US = US_PER_S, LOOK_EVERY_US = 5000 };

static struct client client;
static struct blocks *const blocks = &client.blocks;
static struct turn turns[MAX_WAITING];
static long turn_count;
static int status; /* 2 for a bad order, and 1 for any other fault. */

static struct packets *sort_packet(const unsigned char *frame, size_t size, long at_us) {
    return blocks_sort(blocks, frame, size, at_us);
}

static bool parse_options(int argc, char **argv) {
    if (argc != 4 || !parse_address(argv[1], &blocks->server)) {
        warnx("usage: pqtls-client SERVER_IP LARGEST_MTU FIRST_PORT < ORDERS");
        return false;
    }
    blocks->watched = (struct watched){.server = argv[1], .first_port = FIRST_PORT, .ports = PORTS};
    return parse_number(argv[2], 68, 65535, &blocks->watched.mtu_bytes) &&
           parse_number(argv[3], FIRST_PORT, FIRST_PORT + PORTS - 1, &blocks->next_port);
}

static void print_tallies(const struct open_block *open) {
    const char *comma = "";
    for (long cell = 0; open && cell < MAX_CELLS; cell++) {
        const struct tally *tally = &open->tallies[cell];
        if (tally->seen) {
            (void)printf("%s[%ld, %ld, %ld, %d]", comma, cell, tally->started, tally->spent_us,
                         tally->gave_up);
            comma = ", ";
        }
    }
}

/* The caller leaves the busy states as they are, so no new attempt may have them. */
static int answer(long taken, const struct open_block *ended) {
    long closed = blocks_close(blocks), running = 0;
    if (closed < 0) {
        return 1;
    }
    (void)printf("{\"busy_states\": [");
    const char *comma = "";
    for (long state = 0; state < LINK_STATES; state++) {
        running += blocks->flows[state].running;
        blocks->barred[state] = blocks->flows[state].port;
        if (blocks->barred[state]) {
            (void)printf("%s%ld", comma, state);
            comma = ", ";
        }
    }
    (void)printf("], \"tallies\": [");
    print_tallies(ended);
    (void)printf("], \"taken\": %ld, \"next_port\": %ld, \"closed_blocks\": %ld, "
                 "\"has_room\": %s, \"running\": %ld}\n",
                 taken, blocks->next_port, closed, blocks_have_room(blocks) ? "true" : "false",
                 running);
    return fflush(stdout) != 0 || ferror(stdout);
}

static long own_cpu_us(void) {
    return clock_us(CLOCK_PROCESS_CPUTIME_ID) + devtools_cpu_us();
}

static int go(const struct go *order) {
    long count = turn_count;
    long taken = 0;
    turn_count = 0;
    for (long i = 0; i < client.setup_count; i++) {
        if (client.setups[i].browser) { /* Before any block, since it keeps the host busy. */
            (void)browser_start(&client.key_log);
        }
    }
    bool whole = blocks_begin(blocks, own_cpu_us) &&
                 watch(&blocks->capture, order->interface, &blocks->watched, client.setups,
                       client.setup_count) &&
                 turns_take(&client, turns, count, order->limit_us, &taken);
    return whole ? answer(taken, NULL) : 1;
}

static int end(void) {
    struct open_block *open = blocks_current(blocks);
    if (!open) {
        return 2;
    }
    open->ended = true;
    return block_end(&open->block) ? answer(0, open) : 1;
}

static int wait_a_while(void) {
    long until_us = now_us() + WAIT_US;
    while (blocks_busy_states(blocks, false) && now_us() < until_us) {
        lanes_wait(&client, now_us() + LOOK_EVERY_US);
    }
    return answer(0, NULL);
}

static int obey(char *fields) {
    const char *word = strsep(&fields, "\t");
    struct go order;
    if (strcmp(word, "setup") == 0 && client.setup_count < MAX_SETUPS) {
        return parse_setup(fields, &client.setups[client.setup_count++]) ? 0 : 2;
    }
    if (strcmp(word, "turn") == 0 && turn_count < MAX_WAITING) {
        struct turn *turn = &turns[turn_count++];
        return parse_turn(fields, turn) && turn->setup < client.setup_count ? 0 : 2;
    }
    if (strcmp(word, "go") == 0) {
        return parse_go(fields, &order) ? go(&order) : 2;
    }
    if (strcmp(word, "report") == 0) {
        return blocks_report(blocks) ? 0 : 1;
    }
    if (strcmp(word, "wait") == 0) {
        return wait_a_while();
    }
    return strcmp(word, "end") == 0 ? end() : 2;
}

/* In a thread of its own, for the stack that an attempt needs. */
static void *obey_all(void *unused) {
    char *line = NULL;
    size_t size = 0;
    for (long number = 1; status == 0 && getline(&line, &size, stdin) >= 0; number++) {
        line[strcspn(line, "\n")] = '\0';
        must(pthread_mutex_lock(&client.lock)); /* Stragglers need it between orders. */
        status = obey(line);
        must(pthread_mutex_unlock(&client.lock));
        if (status == 2) {
            warnx("line %ld is no order, or is one too many", number);
        }
    }
    must(pthread_mutex_lock(&client.lock));
    if (blocks_busy_states(blocks, false)) { /* Nobody is left to ask for their evidence. */
        devtools_stop();
        _exit(status);
    }
    lanes_close(&client);
    must(pthread_mutex_unlock(&client.lock));
    free(line);
    return unused;
}

int main(int argc, char **argv) {
    /* The default timer slack, 50 us, would blur the grid of start times. */
    if (signal(SIGPIPE, SIG_IGN) == SIG_ERR || prctl(PR_SET_TIMERSLACK, 1L) != 0 ||
        !block_blame_endless_calls() || !parse_options(argc, argv)) {
        return 2;
    }
    must(pthread_mutex_init(&client.lock, NULL));
    must(pthread_cond_init(&client.ended, NULL));
    blocks->capture.sort = sort_packet;
    client.key_log = lanes_open_key_log();
    pthread_t thread;
    if (!client.key_log || !start_thread(&thread, obey_all, NULL)) {
        return 1;
    }
    must(pthread_join(thread, NULL));
    capture_off(&blocks->capture);
    devtools_stop();
    for (long i = 0; i < client.setup_count; i++) {
        SSL_SESSION_free(client.setups[i].session);
        SSL_CTX_free(client.setups[i].context);
        free(client.setups[i].line);
    }
    return status;
}
