/* perf_event_open(2). The two counters are one group, so that they start, stop and are read as one.
 * Reading costs a system call, which lies outside the timing.
 *
 * A group counts on one kind of core only. So big.LITTLE and Intel's hybrid CPUs get a group for
 * each kind, and their counts are added up. */
#include "span.h"

#include <errno.h>
#include <glob.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CYCLES, INSTRUCTIONS, EVENTS };
enum { MAX_KINDS = 8 };

/* A kind of core has a folder here with a file `cpus`. */
#ifndef PMUS
#define PMUS "/sys/bus/event_source/devices"
#endif

/* Each event's file in such a folder: Intel's name for it, and Arm's. */
static const char *const EVENT_FILES[EVENTS][2] = {
    [CYCLES] = {"events/cpu-cycles", "events/cpu_cycles"},
    [INSTRUCTIONS] = {"events/instructions", "events/inst_retired"},
};

static struct group {
    int files[EVENTS];
    struct counts last;
} groups[MAX_KINDS];
static size_t group_count;
static struct counts total;

static int open_event(long type, long event, int leader) {
    struct perf_event_attr attributes = {
        .type = (unsigned)type,
        .size = sizeof attributes,
        .config = (unsigned long)event,
        .read_format =
            PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, 0, -1, leader, PERF_FLAG_FD_CLOEXEC);
}

/* Returns 0 or an errno value. */
static int open_group(long type, long cycles, long instructions) {
    int leader = open_event(type, cycles, -1);
    int follower = leader < 0 ? -1 : open_event(type, instructions, leader);
    if (follower >= 0) {
        groups[group_count++] = (struct group){.files = {leader, follower}};
        return 0;
    }
    int code = errno;
    if (leader >= 0) {
        (void)close(leader);
    }
    return code;
}

/* The number in a file beside `cpus`, which reads "8" or "event=0x3c". Else UNKNOWN. */
static long number_beside(const char *cpus, const char *name) {
    char path[256];
    char text[64] = "";
    (void)snprintf(path, sizeof path, "%.*s/%s", (int)(strrchr(cpus, '/') - cpus), cpus, name);
    FILE *file = fopen(path, "re");
    if (!file) {
        return UNKNOWN;
    }
    const char *equals = fgets(text, sizeof text, file) ? strchr(text, '=') : NULL;
    (void)fclose(file);
    char *end = NULL;
    long number = strtol(equals ? equals + 1 : text, &end, 0);
    return *end == '\n' ? number : UNKNOWN;
}

/* By the core's own event numbers: Arm's kernels take generic ones for a chosen kind from 6.6. */
static int open_kind(const char *cpus) {
    long type = number_beside(cpus, "type");
    long events[EVENTS];
    for (size_t i = 0; i < EVENTS; i++) {
        events[i] = number_beside(cpus, EVENT_FILES[i][0]);
        events[i] = events[i] == UNKNOWN ? number_beside(cpus, EVENT_FILES[i][1]) : events[i];
    }
    if (type == UNKNOWN || events[CYCLES] == UNKNOWN || events[INSTRUCTIONS] == UNKNOWN) {
        return ENOENT;
    }
    return open_group(type, events[CYCLES], events[INSTRUCTIONS]);
}

int counters_open(void) {
    glob_t kinds = {0};
    int code = 0;
    if (glob(PMUS "/*/cpus", 0, NULL, &kinds) == 0 && kinds.gl_pathc > 1) {
        for (size_t i = 0; i < kinds.gl_pathc && i < MAX_KINDS && code == 0; i++) {
            code = open_kind(kinds.gl_pathv[i]);
        }
    } else {
        code = open_group(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, PERF_COUNT_HW_INSTRUCTIONS);
    }
    globfree(&kinds);
    if (code != 0) {
        counters_close();
    }
    return code;
}

void counters_close(void) {
    for (; group_count > 0; group_count--) {
        (void)close(groups[group_count - 1].files[INSTRUCTIONS]);
        (void)close(groups[group_count - 1].files[CYCLES]);
    }
}

/* The two times of the result grow alike for as long as some group is counting. */
bool counters_read(struct counts *counts) {
    long running_ns = 0;
    long longest_ns = -1;
    long enabled_ns = 0; /* Of the group that ran longest, as each is read at another moment. */
    for (struct group *group = groups; group < groups + group_count; group++) {
        struct counts now;
        if (read(group->files[CYCLES], &now, sizeof now) != (ssize_t)sizeof now) {
            return false;
        }
        long own_ns = now.running_ns - group->last.running_ns;
        if (own_ns > longest_ns) {
            longest_ns = own_ns;
            enabled_ns = now.enabled_ns - group->last.enabled_ns;
        }
        running_ns += own_ns;
        total.cycles += now.cycles - group->last.cycles;
        total.instructions += now.instructions - group->last.instructions;
        group->last = now;
    }
    /* A move to another kind of core leaves out or doubles the moment between two reads. */
    bool moved = running_ns > longest_ns;
    bool whole = running_ns >= enabled_ns - (moved ? enabled_ns / 100 : 0);
    total.running_ns += running_ns;
    total.enabled_ns += whole ? running_ns : enabled_ns;
    *counts = total;
    return group_count > 0;
}
