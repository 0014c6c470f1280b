#include "block.h"
#include "../meter/clock.h"

#include <ctype.h>
#include <err.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CELL_DIGITS = 8 };

/* The attempt that this thread is making. */
static _Thread_local struct {
    int descriptor;
    char cell[CELL_DIGITS + 1];
} own = {.descriptor = -1};

static FILE *create(const char *path) {
    FILE *file = fopen(path, "w");
    if (!file) {
        warn("cannot write %s", path);
    }
    return file;
}

static bool close_whole(FILE **file) {
    if (!*file) {
        return false;
    }
    bool whole = !ferror(*file);
    whole = fclose(*file) == 0 && whole;
    *file = NULL;
    if (!whole) {
        warn("cannot write the evidence");
    }
    return whole;
}

/* The whole host's CPU time: the first lines of proc_stat(5). */
static bool copy_host_times(const char *path) {
    FILE *times = fopen("/proc/stat", "r");
    FILE *copy = create(path);
    char line[256];
    while (times && copy && fgets(line, sizeof line, times) && strncmp(line, "cpu", 3) == 0) {
        (void)fputs(line, copy);
    }
    bool read = close_whole(&times);
    return close_whole(&copy) && read;
}

bool block_open(struct block *block, long (*own_cpu_us)(void)) {
    *block = (struct block){.key_log = create("keys.log"),
                            .record = create("client.csv"),
                            .cell = create("cell.txt"),
                            .start_us = now_us(),
                            .own_cpu_us = own_cpu_us,
                            .cpu_before_us = own_cpu_us()};
    return block->key_log && block->record && block->cell && copy_host_times("cpu-before.txt") &&
           fputs("batch,turn,round,index,warmup,client_port,start_us,connect_us,total_us,cpu_us,"
                 "connect_wait_us,response_wait_us,yardstick_ns,sent_bytes,received_bytes,"
                 "response_bytes,response_from,ticket_bytes,alert,early_data_refused,timed_out,"
                 "gave_up,hello_us,"
                 "stage,error,http_status\n",
                 block->record) >= 0;
}

/* On a host's own stack, other traffic with the same peer must stay out of the evidence. */
bool block_capture(struct block *block, const char *interface, const struct watched *watched,
                   const struct setup *setups, long count) {
    long low = count ? setups[0].port : 1;
    long high = low;
    for (long i = 0; i < count; i++) {
        low = setups[i].port < low ? setups[i].port : low;
        high = setups[i].port > high ? setups[i].port : high;
    }
    char filter[512];
    long first = watched->first_port, last = first + watched->ports - 1;
    (void)snprintf(filter, sizeof filter,
                   "(dst host %.45s and dst portrange %ld-%ld and src portrange %ld-%ld) or "
                   "(src host %.45s and src portrange %ld-%ld and dst portrange %ld-%ld)",
                   watched->server, low, high, first, last, watched->server, low, high, first,
                   last);
    return capture_on(&block->capture, interface, filter, watched->mtu_bytes, "packets");
}

void block_note_turn(const struct block *block, const struct turn *turn) {
    if (fseek(block->cell, 0, SEEK_SET) == 0) {
        (void)fprintf(block->cell, "%-*ld", CELL_DIGITS, turn->cell);
        (void)fflush(block->cell);
    }
}

void block_note_attempt(const struct block *block, const struct turn *turn) {
    own.descriptor = fileno(block->cell);
    (void)snprintf(own.cell, sizeof own.cell, "%-*d", CELL_DIGITS, (int)turn->cell % MAX_CELLS);
}

static void blame_own_cell(int number) {
    [[maybe_unused]] ssize_t written = pwrite(own.descriptor, own.cell, CELL_DIGITS, 0);
    (void)raise(number);
}

bool block_blame_endless_calls(void) {
    struct sigaction action = {.sa_handler = blame_own_cell, .sa_flags = (int)SA_RESETHAND};
    return sigaction(SIGVTALRM, &action, NULL) == 0;
}

void block_record(struct block *block, const struct place *place, const struct attempt *attempt,
                  bool gave_up) {
    const long figures[] = {
        place->turn->cell,
        place->turn_number,
        place->turn->round,
        place->index,
        place->warmup,
        attempt->client_port,
        attempt->start_us - block->start_us,
        attempt->connect_us,
        attempt->total_us,
        attempt->cpu_us,
        attempt->connect_wait_us,
        attempt->response_wait_us,
        place->yardstick_ns,
        attempt->sent_bytes,
        attempt->received_bytes,
        attempt->response_bytes,
        attempt->response_from,
        attempt->ticket_bytes,
        attempt->alert,
        attempt->early_data_refused,
        attempt->timed_out,
        gave_up,
        attempt->hello_us,
    };
    FILE *file = block->record;
    for (size_t i = 0; i < sizeof figures / sizeof *figures; i++) {
        if (figures[i] >= 0) {
            (void)fprintf(file, "%ld", figures[i]);
        }
        (void)fputc(',', file);
    }
    (void)fprintf(file, "%s,\"", attempt->stage ? attempt->stage : "");
    /* The text can be the server's own. */
    for (const char *c = attempt->error; *c; c++) {
        (void)fputc(isprint((unsigned char)*c) && *c != '"' ? *c : '?', file);
    }
    (void)fputs("\",", file);
    if (attempt->http_status >= 0) {
        (void)fprintf(file, "%ld", attempt->http_status);
    }
    (void)fputc('\n', file);
    block->measured += !place->warmup;
}

static bool write_totals(const struct block *block) {
    FILE *file = create("client.json");
    if (file) {
        (void)fprintf(file,
                      "{\"cpu_us\": %ld, \"packets\": %ld, \"dropped\": %ld, \"truncated\": %ld, "
                      "\"link_type\": %ld}\n",
                      block->own_cpu_us() - block->cpu_before_us, block->capture.packets,
                      block->capture.dropped, block->capture.truncated, block->capture.link_type);
    }
    return close_whole(&file);
}

bool block_close(struct block *block) {
    bool whole = block->record && copy_host_times("cpu-after.txt");
    whole = capture_close(&block->capture) && whole;
    whole = close_whole(&block->key_log) && whole;
    whole = close_whole(&block->record) && whole;
    whole = close_whole(&block->cell) && whole;
    return whole && write_totals(block);
}

bool block_report(void) {
    char *arguments[] = {"pqtls-measure", "report", NULL};
    pid_t child = 0;
    int ending = 0;
    if (posix_spawnp(&child, arguments[0], NULL, NULL, arguments, environ) != 0 ||
        waitpid(child, &ending, 0) != child || ending != 0) {
        warnx("cannot pack the evidence");
        return false;
    }
    return true;
}
