/* pqtls-usage: reads what the servers beside it have used, from outside, so that they pay nothing.
 *
 * It must run on the servers' cores, and as their user. It answers each line of input with a line
 * of JSON. Only the line `memory` gets `memory_bytes`, which is slow to read. */
#include "clock.h"
#include "core_times.h"
#include "yardstick.h"

#include <dirent.h>
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { YARDSTICKS = 15 };

/* Whether a file of the process has a line with this start. `rest` gets the number after it. */
static bool find(long pid, const char *name, const char *start, long *rest) {
    char text[256];
    (void)snprintf(text, sizeof text, "/proc/%ld/%s", pid, name);
    FILE *file = fopen(text, "r");
    bool found = false;
    while (file && !found && fgets(text, sizeof text, file)) {
        found = strncmp(text, start, strlen(start)) == 0;
    }
    *rest = found ? strtol(text + strlen(start), NULL, 10) : 0;
    return file && fclose(file) == 0 && found;
}

static void add_servers(long *cpu_ns, long *memory_bytes) {
    DIR *processes = opendir("/proc");
    if (!processes) {
        err(1, "cannot read /proc");
    }
    for (const struct dirent *entry = readdir(processes); entry; entry = readdir(processes)) {
        long pid = strtol(entry->d_name, NULL, 10), kib = 0;
        clockid_t clock = 0;
        struct timespec time;
        if (pid &&
            (find(pid, "comm", "nginx\n", &kib) || find(pid, "comm", "pqtls-server\n", &kib)) &&
            clock_getcpuclockid((pid_t)pid, &clock) == 0 && clock_gettime(clock, &time) == 0) {
            *cpu_ns += (time.tv_sec * US_PER_S * NS_PER_US) + time.tv_nsec;
            if (memory_bytes && find(pid, "smaps_rollup", "Anonymous:", &kib)) {
                *memory_bytes += kib << 10;
            }
        }
    }
    (void)closedir(processes);
}

static int by_size(const void *a, const void *b) {
    return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

static long usual_yardstick_ns(void) {
    long times_ns[YARDSTICKS];
    for (int i = 0; i < YARDSTICKS; i++) {
        times_ns[i] = yardstick_ns();
    }
    qsort(times_ns, YARDSTICKS, sizeof *times_ns, by_size);
    return times_ns[YARDSTICKS / 2];
}

int main(void) {
    char line[64];
    while (fgets(line, sizeof line, stdin)) {
        long cpu_ns = 0, memory_bytes = 0;
        add_servers(&cpu_ns, strcmp(line, "memory\n") == 0 ? &memory_bytes : NULL);
        struct core_times cores = core_times();
        long at_us = now_us();
        if (printf("{\"at_us\": %ld, \"idle_us\": %ld, \"interrupts_us\": %ld, \"stolen_us\": %ld, "
                   "\"cpu_ns\": %ld, \"memory_bytes\": %ld, \"yardstick_ns\": %ld}\n",
                   at_us, cores.idle_us, cores.interrupts_us, cores.stolen_us, cpu_ns, memory_bytes,
                   usual_yardstick_ns()) < 0 ||
            fflush(stdout) != 0) {
            return 1;
        }
    }
    return 0;
}
