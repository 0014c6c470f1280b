/* One call is too short for a meter or a profiler, so each gets a loop of one step alone. */
#include "job.h"
#include "step.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A meter's files are read at a steady pace, on a thread of their own. A reading is [NS, VALUE..],
 * with an errno's name for a missing value. analysis/tables/bench/energy.py says what they mean. */
static pthread_t thread;
static atomic_bool wanted;
static FILE *out;
static char *text;
static size_t text_bytes;

/* Opened anew each time, so that a sensor that has gone is noticed. Returns 0 or an errno value. */
static int read_number(const char *path, long long *value) {
    char digits[32] = "";
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return errno;
    }
    int code = read(file, digits, sizeof digits - 1) < 0 ? errno : 0;
    (void)close(file);
    char *end = NULL;
    errno = 0;
    *value = strtoll(digits, &end, 10);
    bool whole = errno == 0 && end != digits && *end == '\n';
    return code || whole ? code : EBADMSG;
}

static void *watch([[maybe_unused]] void *argument) {
    struct timespec pause = {job.meter_every_ms / 1000, job.meter_every_ms % 1000 * NS_PER_MS};
    for (const char *comma = ""; atomic_load(&wanted); comma = ",") {
        (void)fprintf(out, "%s[%ld", comma, clock_ns(CLOCK_MONOTONIC));
        for (size_t i = 0; i < job.meter_count; i++) {
            long long value = 0;
            int code = read_number(job.meter_files[i], &value);
            const char *name = strerrorname_np(code);
            (void)(code ? fprintf(out, ",\"%s\"", name ? name : "EIO")
                        : fprintf(out, ",%lld", value));
        }
        (void)fputc(']', out);
        (void)nanosleep(&pause, NULL);
    }
    return NULL;
}

static void meter_start(void) {
    out = open_memstream(&text, &text_bytes);
    atomic_store(&wanted, true);
    require(out && pthread_create(&thread, NULL, watch, NULL) == 0, "cannot start the meter");
}

/* The text is the caller's. */
static char *meter_stop(void) {
    atomic_store(&wanted, false);
    require(pthread_join(thread, NULL) == 0 && !ferror(out) && fclose(out) == 0,
            "cannot keep the meter's readings");
    return text;
}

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
