#include "core_times.h"
#include "clock.h"

#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* proc_stat(5). Linux times idling and stealing exactly, where it may only sample the rest. */
enum { USER, NICE, SYSTEM, IDLE, IOWAIT, IRQ, SOFTIRQ, STEAL, FIELDS };

struct core_times core_times(void) {
    cpu_set_t ours;
    FILE *file = fopen("/proc/stat", "r");
    if (!file || sched_getaffinity(0, sizeof ours, &ours) != 0) {
        err(1, "cannot read the cores' times");
    }
    char line[256];
    long us[FIELDS] = {0};
    while (fgets(line, sizeof line, file) && strncmp(line, "cpu", 3) == 0) {
        char *rest = line + 3;
        long cpu = *rest == ' ' ? -1 : strtol(rest, &rest, 10);
        for (int field = 0; cpu >= 0 && CPU_ISSET(cpu, &ours) && field < FIELDS; field++) {
            us[field] += strtol(rest, &rest, 10) * US_PER_S / sysconf(_SC_CLK_TCK);
        }
    }
    (void)fclose(file);
    return (struct core_times){us[IDLE] + us[IOWAIT], us[IRQ] + us[SOFTIRQ], us[STEAL]};
}
