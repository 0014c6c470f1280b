/* pqtls-client: makes the handshakes that standard input orders, and captures them. It lives on
 * from block to block, so that its contexts and tickets do.
 *
 * plan.h has the orders `setup`, `turn` and `go`. The first `go` opens a block, and `end` closes
 * its files. During `go`, standard output gets the block's number of measured attempts, at most
 * once a second. Both are answered with "done TURNS_TAKEN NEXT_PORT". `report` is answered by
 * `pqtls-measure report`. */
#include "../meter/clock.h"
#include "browser.h"
#include "devtools.h"
#include "turns.h"

#include <err.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static struct client client = {.lock = PTHREAD_MUTEX_INITIALIZER,
                               .ended = PTHREAD_COND_INITIALIZER};
static struct turn turns[MAX_WAITING];
static long turn_count;
static struct watched watched = {.first_port = FIRST_PORT, .ports = PORTS};
static int status; /* 2 for a bad order, and 1 for any other fault. */

static bool parse_options(int argc, char **argv) {
    if (argc != 4 || !parse_address(argv[1], &client.server)) {
        warnx("usage: pqtls-client SERVER_IP LARGEST_MTU FIRST_PORT < ORDERS");
        return false;
    }
    watched.server = argv[1];
    return parse_number(argv[2], 68, 65535, &watched.mtu_bytes) &&
           parse_number(argv[3], FIRST_PORT, FIRST_PORT + PORTS - 1, &client.next_port);
}

static int answer(bool whole, long taken) {
    return whole && printf("done %ld %ld\n", taken, client.next_port) > 0 && fflush(stdout) == 0
               ? 0
               : 1;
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
            (void)browser_start(&client.block.key_log);
        }
    }
    if (!client.block.record) {
        memset(client.tallies, 0, sizeof client.tallies);
        if (!block_open(&client.block, own_cpu_us)) {
            return 1;
        }
    }
    bool whole = block_capture(&client.block, order->interface, &watched, client.setups,
                               client.setup_count) &&
                 turns_take(&client, turns, count, order->limit_us, &taken);
    return answer(whole, taken);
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
        return block_report() ? 0 : 1;
    }
    return strcmp(word, "end") == 0 ? answer(block_close(&client.block), 0) : 2;
}

/* In a thread of its own, for the stack that an attempt needs. */
static void *obey_all(void *unused) {
    char *line = NULL;
    size_t size = 0;
    must(pthread_mutex_lock(&client.lock));
    for (long number = 1; status == 0 && getline(&line, &size, stdin) >= 0; number++) {
        line[strcspn(line, "\n")] = '\0';
        status = obey(line);
        if (status == 2) {
            warnx("line %ld is no order, or is one too many", number);
        }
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
    pthread_t thread;
    if (!start_thread(&thread, obey_all, NULL)) {
        return 1;
    }
    must(pthread_join(thread, NULL));
    (void)block_close(&client.block);
    devtools_stop();
    for (long i = 0; i < client.setup_count; i++) {
        SSL_SESSION_free(client.setups[i].session);
        SSL_CTX_free(client.setups[i].context);
        free(client.setups[i].line);
    }
    return status;
}
