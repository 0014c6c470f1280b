/* pqtls-pulse: notices when its container, or the whole machine, was paused.
 *
 * The first call leaves a process behind that wakes ten times a second. A wake that comes late,
 * and not for want of a CPU, is a pause. Every call prints the pauses so far, a line each: how
 * many seconds ago it ended, and how many it lasted. */
#include "clock.h"
#include "cpu_wait.h"

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

static const char LOG[] = "/tmp/pqtls-pauses";
enum { BEAT_US = 100000, PAUSE_US = 250000 };

struct pause {
    long end_us; /* On CLOCK_BOOTTIME, which goes on while a laptop sleeps. */
    long length_us;
};

static _Noreturn void watch(int log) {
    long before_us = clock_us(CLOCK_BOOTTIME) - (cpu_wait_ns() / NS_PER_US);
    for (;;) {
        (void)usleep(BEAT_US);
        long time_us = clock_us(CLOCK_BOOTTIME);
        long after_us = time_us - (cpu_wait_ns() / NS_PER_US);
        struct pause pause = {time_us, after_us - before_us - BEAT_US};
        if (pause.length_us > PAUSE_US && write(log, &pause, sizeof pause) != sizeof pause) {
            exit(1);
        }
        before_us = after_us;
    }
}

int main(void) {
    int log = open(LOG, O_RDWR | O_CREAT | O_APPEND, 0600);
    if (log < 0) {
        err(1, "cannot open %s", LOG);
    }
    struct pause pause;
    while (read(log, &pause, sizeof pause) == sizeof pause) {
        (void)printf("%.3f %.3f\n", (double)(clock_us(CLOCK_BOOTTIME) - pause.end_us) / US_PER_S,
                     (double)pause.length_us / US_PER_S);
    }
    if (fflush(stdout) != 0) {
        err(1, "cannot print");
    }
    /* The watcher inherits the lock, and so holds it for as long as it lives. */
    if (flock(log, LOCK_EX | LOCK_NB) == 0) {
        if (daemon(0, 0) != 0) {
            err(1, "cannot start the watcher");
        }
        watch(log);
    }
    return 0;
}
