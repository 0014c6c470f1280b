#include "common.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SECOND_NS = 1000000000 };

int64_t timespec_ns(struct timespec time) {
    return (int64_t)time.tv_sec * SECOND_NS + time.tv_nsec;
}

int64_t clock_ns(clockid_t clock) {
    struct timespec now;
    if (clock_gettime(clock, &now) < 0)
        err(1, "cannot read the clock");
    return timespec_ns(now);
}

void be_punctual(void) {
    // The default slack lets every timer fire 50 microseconds late.
    if (prctl(PR_SET_TIMERSLACK, 1UL) < 0)
        err(1, "cannot set the timer slack");
    // From Linux 6.12, a task that asks for a short slice runs as soon as it wakes, ahead of one
    // that is busy signing. Older kernels ignore or refuse this, and calibration judges the result.
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } slice = {.size = sizeof slice, .runtime_ns = 100000};
    (void)syscall(SYS_sched_setattr, 0, &slice, 0);
}

void wait_until(struct pollfd *watched, size_t count, int64_t until_ns) {
    int64_t left_ns = until_ns - clock_ns(CLOCK_MONOTONIC);
    // ppoll adds a slack of 0.1 % of its timeout, whatever the process has asked for. Waking
    // early by more than that leaves a last wait too short for it to matter.
    if (left_ns > 5000000)
        left_ns -= left_ns / 64;
    if (left_ns < 0)
        left_ns = 0;
    struct timespec left = {.tv_sec = left_ns / SECOND_NS, .tv_nsec = left_ns % SECOND_NS};
    for (size_t i = 0; i < count; i++)
        watched[i].revents = 0;
    if (ppoll(watched, count, until_ns == INT64_MAX ? NULL : &left, NULL) < 0 && errno != EINTR)
        err(1, "cannot wait");
}

bool read_numbers(double *numbers, size_t count) {
    char line[1024];
    if (!fgets(line, sizeof line, stdin))
        return false;
    char *rest = line;
    for (size_t i = 0; i < count; i++) {
        const char *start = rest;
        numbers[i] = strtod(start, &rest);
        if (rest == start || !(numbers[i] >= 0 && numbers[i] <= 0x1p53))
            errx(2, "expected %zu numbers from 0 to 2^53: %s", count, line);
    }
    if (*rest != '\n')
        errx(2, "expected only %zu numbers: %s", count, line);
    return true;
}

struct in_addr parse_address(const char *text) {
    struct in_addr address;
    if (inet_pton(AF_INET, text, &address) != 1)
        errx(2, "not an IPv4 address: %s", text);
    return address;
}

void answer(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int status = vdprintf(STDOUT_FILENO, format, arguments);
    va_end(arguments);
    if (status < 0)
        err(1, "cannot answer");
}
