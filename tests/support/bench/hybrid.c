/* Runs images/bench/counters.c as if CPUs 0 and 1 were cores of two kinds, whose types are 100 and
 * 101. The kernel's own task clock, bound to one CPU, stands in for each kind's counters, so a
 * "cycle" is a nanosecond. As on a real hybrid CPU, a generic event counts on the first kind only.
 *
 * For work on each CPU, and for work that moves, it prints the cycles, the thread's CPU time, and
 * the time for which no counter ran. */
#include "../../../images/bench/span.h"

#include <err.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdio.h>

enum { FIRST_TYPE = 100, WORK_NS = 50000000 };

/* NOLINTBEGIN: the linker's --wrap chooses these names. */
long __real_syscall(long number, ...);

long __wrap_syscall(long number, const struct perf_event_attr *asked, int pid,
                    [[maybe_unused]] int cpu, int leader, unsigned long flags) {
    struct perf_event_attr attributes = *asked;
    int kind = asked->type == PERF_TYPE_HARDWARE ? 0 : (int)asked->type - FIRST_TYPE;
    (void)printf("%u:%#llx ", asked->type, asked->config);
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.config = PERF_COUNT_SW_TASK_CLOCK;
    return __real_syscall(number, &attributes, pid, kind, leader, flags);
}
/* NOLINTEND */

static long cpu_ns(void) {
    struct timespec time;
    (void)clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (time.tv_sec * 1000000000) + time.tv_nsec;
}

static void work_on(int cpu) {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    if (sched_setaffinity(0, sizeof only, &only) != 0) {
        err(1, "cannot move to CPU %d", cpu);
    }
    for (long end_ns = cpu_ns() + WORK_NS; cpu_ns() < end_ns;) {
    }
}

static void measure(int first_cpu, int last_cpu) {
    struct counts before;
    struct counts after;
    work_on(first_cpu);
    bool counted = counters_read(&before);
    long start_ns = cpu_ns();
    work_on(first_cpu);
    work_on(last_cpu);
    long spent_ns = cpu_ns() - start_ns;
    if (!counted || !counters_read(&after)) {
        errx(1, "the counters cannot be read");
    }
    (void)printf("\n%ld %ld %ld", after.cycles - before.cycles, spent_ns,
                 (after.enabled_ns - before.enabled_ns) - (after.running_ns - before.running_ns));
}

int main(void) {
    if (counters_open() != 0) {
        err(1, "cannot open the counters");
    }
    measure(0, 0);
    measure(1, 1);
    measure(0, 1);
    measure(1, 0);
    counters_close();
    return 0;
}
