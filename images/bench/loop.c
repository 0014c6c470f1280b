/* One call is too short for a meter or a profiler, so each gets a loop of one step alone. */
#include "job.h"
#include "step.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static struct step *looped[MAX_STEPS];
static size_t looped_count;

static void repeat(struct step *step) {
    counters_close(); /* Their system calls would be in the loop. */
    long end_ns = clock_ns(CLOCK_MONOTONIC) + (job.loop_ms * NS_PER_MS);
    do {
        struct span spans[MAX_SIDES] = {0};
        step->call(step, spans);
        step->loops++;
    } while (clock_ns(CLOCK_MONOTONIC) < end_ns);
}

/* gperftools' CPU profiler, which needs no privilege. It leaves NAME.profile in this folder. Its
 * default timer ticks only with the kernel, so it is told to use the real-time one. */
static void profile(struct step *step) {
    require(setenv("CPUPROFILE_REALTIME", "1", 1) == 0 &&
                setenv("CPUPROFILE_FREQUENCY", "4000", 0) == 0,
            "out of memory");
#ifdef __aarch64__
    /* Debian's default there is libgcc's unwinder, which can crash in a signal handler. */
    require(setenv("TCMALLOC_STACKTRACE_METHOD", "generic_fp", 1) == 0, "out of memory");
#endif
    void *library = dlopen("libprofiler.so.0", RTLD_NOW);
    require(library, "cannot load the profiler");
    int (*start)(const char *) = (int (*)(const char *))dlsym(library, "ProfilerStart");
    void (*stop)(void) = (void (*)(void))dlsym(library, "ProfilerStop");
    char path[64];
    (void)snprintf(path, sizeof path, "%s.profile", step->sides[0].name);
    require(start && stop && start(path), "cannot start the profiler");
    repeat(step);
    stop();
}

void loop_add(struct step *step) {
    require(looped_count < MAX_STEPS, "no room for a loop");
    looped[looped_count++] = step;
}

void loops_run(void) {
    for (size_t i = 0; i < looped_count; i++) {
        if (job.profile) {
            profile(looped[i]);
        } else if (job.meter_count) {
            meter_start();
            repeat(looped[i]);
            looped[i]->readings = meter_stop();
        }
    }
}

static void rest([[maybe_unused]] const struct step *step, [[maybe_unused]] struct span spans[]) {
    struct timespec time = {job.loop_ms / 1000, job.loop_ms % 1000 * NS_PER_MS};
    (void)nanosleep(&time, NULL);
}

/* The baseline has the meter's own readings in it, as every loop has. */
void measure_idle(void) {
    loop_add(step_new(rest, "idle", NULL, 0, SAMPLE));
}
