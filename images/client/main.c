/* pqtls-client: makes the handshakes that standard input orders, and captures them. It lives on
 * from block to block, so that its contexts and tickets do.
 *
 * plan.h has the orders `setup`, `turn` and `go`. The first `go` opens a block, and `end` closes
 * its files. During `go`, standard output gets the block's number of measured attempts, at most
 * once a second. Both are answered with "done TURNS_TAKEN NEXT_PORT". `report` is answered by
 * `pqtls-measure report`. */
#include "browser.h"
#include "devtools.h"
#include "turns.h"

#include <arpa/inet.h>
#include <err.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static struct client client = {.lock = PTHREAD_MUTEX_INITIALIZER,
                               .ended = PTHREAD_COND_INITIALIZER};
static struct turn turns[MAX_WAITING];
static long turn_count;
static const char *server_text;
static long mtu_bytes;
static int status; /* 2 for a bad order, and 1 for any other fault. */

static bool parse_address(const char *text, union address *address) {
    address->any.sa_family = strchr(text, ':') ? AF_INET6 : AF_INET;
    return address->any.sa_family == AF_INET6
               ? inet_pton(AF_INET6, text, &address->v6.sin6_addr) == 1
               : inet_pton(AF_INET, text, &address->v4.sin_addr) == 1;
}

static bool parse_options(int argc, char **argv) {
    if (argc != 4 || !parse_address(argv[1], &client.server)) {
        warnx("usage: pqtls-client SERVER_IP LARGEST_MTU FIRST_PORT < ORDERS");
        return false;
    }
    server_text = argv[1];
    return parse_number(argv[2], 68, 65535, &mtu_bytes) &&
           parse_number(argv[3], FIRST_PORT, FIRST_PORT + PORTS - 1, &client.next_port);
}

/* On a host's own stack, other traffic with the same peer must stay out of the evidence. */
static bool capture(const char *interface) {
    long low = client.setup_count ? client.setups[0].port : 1;
    long high = low;
    for (long i = 0; i < client.setup_count; i++) {
        low = client.setups[i].port < low ? client.setups[i].port : low;
        high = client.setups[i].port > high ? client.setups[i].port : high;
    }
    char filter[512];
    const int last_port = FIRST_PORT + PORTS - 1;
    (void)snprintf(filter, sizeof filter,
                   "(dst host %.45s and dst portrange %ld-%ld and src portrange %d-%d) or "
                   "(src host %.45s and src portrange %ld-%ld and dst portrange %d-%d)",
                   server_text, low, high, FIRST_PORT, last_port, server_text, low, high,
                   FIRST_PORT, last_port);
    return capture_on(&client.block.capture, interface, filter, mtu_bytes, "packets");
}

static int answer(bool whole, long taken) {
    return whole && printf("done %ld %ld\n", taken, client.next_port) > 0 && fflush(stdout) == 0
               ? 0
               : 1;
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
        if (!block_open(&client.block)) {
            return 1;
        }
    }
    bool whole =
        capture(order->interface) && turns_take(&client, turns, count, order->limit_us, &taken);
    return answer(whole, taken);
}

static int report(void) {
    char *arguments[] = {"pqtls-measure", "report", NULL};
    pid_t child = 0;
    int ending = 0;
    if (posix_spawnp(&child, arguments[0], NULL, NULL, arguments, environ) != 0 ||
        waitpid(child, &ending, 0) != child || ending != 0) {
        warnx("cannot pack the evidence");
        return 1;
    }
    return 0;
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
        return report();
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
