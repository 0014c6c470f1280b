/* pqtls-client: makes the handshakes of the plan on standard input, and captures them.
 *
 * Writes capture.pcap, keys.log, client.csv and client.json in the current folder. Standard output
 * gets the number of measured attempts so far, at most once a second. */
#include "../meter/clock.h"
#include "lanes.h"
#include "record.h"

#include <arpa/inet.h>
#include <err.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

struct options {
    const char *interface;
    const char *server;
    long mtu_bytes;
    long stop_after_us;
};

static bool parse_address(const char *text, union address *address) {
    address->any.sa_family = strchr(text, ':') ? AF_INET6 : AF_INET;
    return address->any.sa_family == AF_INET6
               ? inet_pton(AF_INET6, text, &address->v6.sin6_addr) == 1
               : inet_pton(AF_INET, text, &address->v4.sin_addr) == 1;
}

static bool parse_options(int argc, char **argv, struct options *options, struct client *client) {
    if (argc != 6 || !parse_address(argv[2], &client->server)) {
        warnx("usage: pqtls-client INTERFACE SERVER_IP MTU FIRST_PORT STOP_AFTER_US < PLAN");
        return false;
    }
    options->interface = argv[1];
    options->server = argv[2];
    return parse_number(argv[3], 68, 65535, &options->mtu_bytes) &&
           parse_number(argv[4], FIRST_PORT, FIRST_PORT + PORTS - 1, &client->next_port) &&
           parse_number(argv[5], 1, 3600L * US_PER_S, &options->stop_after_us);
}

/* On a host's own stack, other traffic with the same peer must stay out of the evidence. */
static bool open_capture(struct client *client, const struct options *options,
                         const struct plan *plan) {
    long low = plan->length ? plan->batches[0].port : 1;
    long high = low;
    for (size_t i = 0; i < plan->length; i++) {
        low = plan->batches[i].port < low ? plan->batches[i].port : low;
        high = plan->batches[i].port > high ? plan->batches[i].port : high;
    }
    char filter[512];
    const int last_port = FIRST_PORT + PORTS - 1;
    (void)snprintf(filter, sizeof filter,
                   "(dst host %.45s and tcp dst portrange %ld-%ld and tcp src portrange %d-%d) or "
                   "(src host %.45s and tcp src portrange %ld-%ld and tcp dst portrange %d-%d)",
                   options->server, low, high, FIRST_PORT, last_port, options->server, low, high,
                   FIRST_PORT, last_port);
    return capture_open(&client->capture, options->interface, filter, options->mtu_bytes,
                        "capture.pcap");
}

static FILE *create(const char *path) {
    FILE *file = fopen(path, "w");
    if (!file) {
        warn("cannot write %s", path);
    }
    return file;
}

static bool close_whole(FILE *file) {
    if (!file) {
        return false;
    }
    bool whole = !ferror(file);
    if (fclose(file) != 0 || !whole) {
        warn("cannot write the evidence");
        return false;
    }
    return true;
}

static bool cell_gave_up(const struct plan *plan, size_t number) {
    for (size_t i = 0; i < number; i++) {
        if (plan->batches[i].gave_up && plan->batches[i].cell == plan->batches[number].cell) {
            return true;
        }
    }
    return false;
}

/* Runs batches until the plan ends or the block is full. `done` counts those dealt with. */
static bool run_plan(struct client *client, struct plan *plan, long stop_after_us, size_t *done) {
    long start_us = now_us();
    client->reported_us = start_us;
    record_header(client->record);
    while (*done < plan->length) {
        if (!cell_gave_up(plan, *done) && !batch_run(client, &plan->batches[*done], *done)) {
            return false;
        }
        ++*done;
        if (now_us() - start_us >= stop_after_us || capture_is_full(&client->capture)) {
            break;
        }
    }
    return true;
}

static bool write_totals(const struct client *client, size_t batches) {
    FILE *file = create("client.json");
    if (file) {
        (void)fprintf(file,
                      "{\"batches\": %zu, \"next_port\": %ld, \"cpu_us\": %ld, "
                      "\"packets\": %ld, \"dropped\": %ld, \"truncated\": %ld}\n",
                      batches, client->next_port, clock_us(CLOCK_PROCESS_CPUTIME_ID),
                      client->capture.packets, client->capture.dropped, client->capture.truncated);
    }
    return close_whole(file);
}

int main(int argc, char **argv) {
    struct options options = {0};
    struct client client = {0};
    struct plan plan = {0};
    size_t done = 0;
    /* The default timer slack, 50 us, would blur the grid of start times. */
    if (signal(SIGPIPE, SIG_IGN) == SIG_ERR || prctl(PR_SET_TIMERSLACK, 1L) != 0 ||
        !parse_options(argc, argv, &options, &client) || !plan_read(stdin, &plan)) {
        plan_free(&plan);
        return 2;
    }
    client.key_log = create("keys.log");
    client.record = create("client.csv");
    bool whole = client.key_log && client.record && open_capture(&client, &options, &plan) &&
                 run_plan(&client, &plan, options.stop_after_us, &done);
    whole = capture_close(&client.capture) && whole;
    whole = close_whole(client.key_log) && whole;
    whole = close_whole(client.record) && whole;
    plan_free(&plan);
    return whole && write_totals(&client, done) ? 0 : 1;
}
