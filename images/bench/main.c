/* pqtls-bench NAME=VALUE..: does one job of `pqtls bench`, and prints its samples as a line of
 * JSON.
 *
 * A process for each job keeps one algorithm's heap, caches and crashes from the next. */
#include "../meter/cpu_wait.h"
#include "../meter/yardstick.h"
#include "job.h"
#include "step.h"

#include <err.h>
#include <openssl/crypto.h>
#include <oqs/oqs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { YARDSTICKS = 7 }; /* Before the timing, and as many after it. */

static const struct {
    const char *kind;
    void (*measure)(void);
} KINDS[] = {
    {"kem", measure_operations},      {"sig", measure_operations}, {"aead", measure_operations},
    {"handshake", measure_handshake}, {"suite", measure_suite},    {"idle", measure_idle},
};

static void (*measure)(void);

/* The job never sleeps. So it either had its core, or waited for it, or was paused. */
static void run_phase(const char *name, void (*phase)(void)) {
    long before_ns = cpu_wait_ns();
    long start_ns = clock_ns(CLOCK_MONOTONIC);
    long start_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    phase();
    long cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
    long elapsed_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
    long after_ns = cpu_wait_ns();
    long wait_ns = before_ns == UNKNOWN || after_ns == UNKNOWN ? UNKNOWN : after_ns - before_ns;
    (void)printf("\"%s\":{\"cpu_ns\":%ld,\"wait_ns\":%ld,\"elapsed_ns\":%ld},", name, cpu_ns,
                 wait_ns, elapsed_ns);
}

static void time_yardstick(const char *name) {
    (void)yardstick_ns(); /* A warm-up. */
    (void)printf("\"%s\":[", name);
    for (int i = 0; i < YARDSTICKS; i++) {
        (void)printf("%s%ld", i ? "," : "", yardstick_ns());
    }
    (void)printf("],");
}

static void work(void) {
    extensions_find();
    require(OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL), "cannot start OpenSSL");
    OQS_init();
    int refusal = counters_open();
    span_calibrate();
    (void)printf("{");
    time_yardstick("yardstick_before_ns");
    run_phase("timing", measure);
    time_yardstick("yardstick_after_ns");
    run_phase("loops", loops_run);
    (void)printf("\"counters_error\":\"%s\",", refusal ? strerrorname_np(refusal) : "");
    extensions_print();
    steps_print();
    (void)printf("}\n");
}

int main(int argc, char **argv) {
    job_parse(argc, argv);
    for (size_t i = 0; i < sizeof KINDS / sizeof *KINDS; i++) {
        measure = strcmp(job.kind, KINDS[i].kind) == 0 ? KINDS[i].measure : measure;
    }
    if (!measure) {
        errx(2, "no kind of job is given. This program is run by `pqtls bench`.");
    }
    stack_run(work);
    return fflush(stdout) == 0 && !ferror(stdout) ? 0 : 1;
}
