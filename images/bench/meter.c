/* Reads a meter's files at a steady pace, on a thread of its own. What the numbers mean is left to
 * analysis/tables/bench/energy.py. A reading is [NS, VALUE..], with an errno's name for a missing value.
 */
#include "job.h"
#include "step.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

void meter_start(void) {
    out = open_memstream(&text, &text_bytes);
    atomic_store(&wanted, true);
    require(out && pthread_create(&thread, NULL, watch, NULL) == 0, "cannot start the meter");
}

char *meter_stop(void) {
    atomic_store(&wanted, false);
    require(pthread_join(thread, NULL) == 0 && !ferror(out) && fclose(out) == 0,
            "cannot keep the meter's readings");
    return text;
}
