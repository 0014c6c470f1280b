/* perf_event_open(2). The two counters are one group, so that they start, stop and are read as one.
 * Reading costs a system call, which lies outside the timing. */
#include "span.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

static int leader = -1;
static int follower = -1;

static int open_event(unsigned event, int group) {
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_HARDWARE,
        .size = sizeof attributes,
        .config = event,
        .read_format =
            PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, 0, -1, group, PERF_FLAG_FD_CLOEXEC);
}

int counters_open(void) {
    leader = open_event(PERF_COUNT_HW_CPU_CYCLES, -1);
    follower = leader < 0 ? -1 : open_event(PERF_COUNT_HW_INSTRUCTIONS, leader);
    if (follower >= 0) {
        return 0;
    }
    int code = errno;
    counters_close();
    return code;
}

void counters_close(void) {
    if (follower >= 0) {
        (void)close(follower);
    }
    if (leader >= 0) {
        (void)close(leader);
    }
    leader = follower = -1;
}

bool counters_read(struct counts *counts) {
    return leader >= 0 && read(leader, counts, sizeof *counts) == (ssize_t)sizeof *counts;
}
