#include "block.h"
#include "../meter/clock.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SETUP_DIGITS = 8, PATH_BYTES = 64 };

/* The attempt that this thread is making. */
static _Thread_local struct {
    int descriptor;
    char setup[SETUP_DIGITS + 1];
} own = {.descriptor = -1};

static FILE *create(const char *folder, const char *name) {
    char path[PATH_BYTES];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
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
static bool copy_host_times(const char *folder, const char *name) {
    FILE *times = fopen("/proc/stat", "r");
    FILE *copy = create(folder, name);
    char line[256];
    while (times && copy && fgets(line, sizeof line, times) && strncmp(line, "cpu", 3) == 0) {
        (void)fputs(line, copy);
    }
    bool read = close_whole(&times);
    return close_whole(&copy) && read;
}

bool block_open(struct block *block, int number, struct capture *capture,
                long (*own_cpu_us)(void)) {
    *block = (struct block){.capture = capture,
                            .drops_before = capture_drops(capture),
                            .start_us = now_us(),
                            .own_cpu_us = own_cpu_us,
                            .cpu_us = -own_cpu_us()};
    (void)snprintf(block->folder, sizeof block->folder, "%d", number);
    if (mkdir(block->folder, S_IRWXU) != 0 && errno != EEXIST) {
        warn("cannot make the folder %s", block->folder);
        return false;
    }
    block->packets.file = create(block->folder, "packets");
    block->key_log = create(block->folder, "keys.log");
    block->record = create(block->folder, "client.csv");
    block->blame = create(".", "setup.txt");
    return block->packets.file && block->key_log && block->record && block->blame &&
           copy_host_times(block->folder, "cpu-before.txt") &&
           fputs("batch,turn,round,index,warmup,client_port,start_us,connect_us,total_us,cpu_us,"
                 "connect_wait_us,response_wait_us,yardstick_ns,sent_bytes,received_bytes,"
                 "response_bytes,response_from,ticket_bytes,alert,early_data_refused,timed_out,"
                 "gave_up,hello_us,"
                 "stage,error,http_status\n",
                 block->record) >= 0;
}

/* On a host's own stack, other traffic with the same peer must stay out of the evidence. */
bool watch(struct capture *capture, const char *interface, struct watched *watched,
           const struct setup *setups, long count) {
    long low = count ? setups[0].port : 1;
    long high = low;
    for (long i = 0; i < count; i++) {
        low = setups[i].port < low ? setups[i].port : low;
        high = setups[i].port > high ? setups[i].port : high;
    }
    watched->lowest_site = low;
    watched->highest_site = high;
    char filter[512];
    long first = watched->first_port, last = first + watched->ports - 1;
    (void)snprintf(filter, sizeof filter,
                   "(dst host %.45s and dst portrange %ld-%ld and src portrange %ld-%ld) or "
                   "(src host %.45s and src portrange %ld-%ld and dst portrange %ld-%ld)",
                   watched->server, low, high, first, last, watched->server, low, high, first,
                   last);
    return capture_on(capture, interface, filter, watched->mtu_bytes);
}

void block_note_turn(const struct block *block, const struct turn *turn) {
    if (fseek(block->blame, 0, SEEK_SET) == 0) {
        (void)fprintf(block->blame, "%-*ld", SETUP_DIGITS, turn->setup);
        (void)fflush(block->blame);
    }
}

void block_note_attempt(const struct block *block, const struct turn *turn) {
    own.descriptor = fileno(block->blame);
    (void)snprintf(own.setup, sizeof own.setup, "%-*d", SETUP_DIGITS,
                   (int)turn->setup % MAX_SETUPS);
}

static void blame_own_setup(int number) {
    [[maybe_unused]] ssize_t written = pwrite(own.descriptor, own.setup, SETUP_DIGITS, 0);
    (void)raise(number);
}

bool block_blame_endless_calls(void) {
    struct sigaction action = {.sa_handler = blame_own_setup, .sa_flags = (int)SA_RESETHAND};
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
}

bool block_end(struct block *block) {
    block->cpu_us += block->own_cpu_us();
    return copy_host_times(block->folder, "cpu-after.txt");
}

static bool write_totals(const struct block *block, long dropped) {
    FILE *file = create(block->folder, "client.json");
    if (file) {
        (void)fprintf(file,
                      "{\"cpu_us\": %ld, \"packets\": %ld, \"dropped\": %ld, \"truncated\": %ld, "
                      "\"link_type\": %ld}\n",
                      block->cpu_us, block->packets.count, dropped, block->packets.truncated,
                      block->capture->link_type);
    }
    return close_whole(&file);
}

bool block_close(struct block *block) {
    long dropped = capture_drops(block->capture) - block->drops_before;
    bool whole = close_whole(&block->packets.file) && !block->capture->broken;
    whole = close_whole(&block->key_log) && whole;
    whole = close_whole(&block->record) && whole;
    whole = close_whole(&block->blame) && whole;
    return whole && write_totals(block, dropped);
}

bool block_report(struct block *block) {
    char *arguments[] = {"pqtls-measure", "report", block->folder, NULL};
    pid_t child = 0;
    int ending = 0;
    if (posix_spawnp(&child, arguments[0], NULL, NULL, arguments, environ) != 0 ||
        waitpid(child, &ending, 0) != child || ending != 0) {
        warnx("cannot pack the evidence");
        return false;
    }
    return true;
}
