/* One call is too short for a meter or a profiler, so each gets a loop of one step alone. */
#include "job.h"
#include "step.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void repeat(struct step *step) {
    counters_close(); /* Their system calls would be in the loop. */
    long end_ns = clock_ns(CLOCK_MONOTONIC) + (job.loop_ms * NS_PER_MS);
    do {
        struct span spans[MAX_SIDES] = {0};
        step->call(step, spans);
        step->loops++;
        for (size_t i = 0; i < MAX_SIDES; i++) {
            step->sides[i].looped_ns += spans[i].cost.ns;
        }
    } while (clock_ns(CLOCK_MONOTONIC) < end_ns);
}

/* gperftools' CPU profiler, which needs no privilege. It leaves NAME.profile in this folder. Its
 * default timer ticks only with the kernel, so it is told to use the real-time one. */
static void profile(struct step *step) {
    require(setenv("CPUPROFILE_REALTIME", "1", 1) == 0 &&
                setenv("CPUPROFILE_FREQUENCY", "4000", 0) == 0,
            "out of memory");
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

void step_loop(struct step *step) {
    if (job.profile) {
        profile(step);
    } else if (job.meter_count) {
        meter_start();
        repeat(step);
        step->readings = meter_stop();
    }
}

static void rest([[maybe_unused]] const struct step *step, [[maybe_unused]] struct span spans[]) {
    struct timespec time = {job.loop_ms / 1000, job.loop_ms % 1000 * NS_PER_MS};
    (void)nanosleep(&time, NULL);
}

/* The baseline has the meter's own readings in it, as every loop has. */
void measure_idle(void) {
    step_loop(step_new(rest, "idle", NULL, 0, SAMPLE));
}
