/* pqtls-bench NAME=VALUE..: does one job of `pqtls bench`, and prints its samples as a line of
 * JSON.
 *
 * A process for each job keeps one algorithm's heap, caches and crashes from the next. */
#include "job.h"
#include "step.h"

#include <err.h>
#include <openssl/crypto.h>
#include <oqs/oqs.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *kind;
    void (*measure)(void);
} KINDS[] = {
    {"kem", measure_operations},      {"sig", measure_operations}, {"aead", measure_operations},
    {"handshake", measure_handshake}, {"suite", measure_suite},    {"idle", measure_idle},
};

static void (*measure)(void);

/* The two clocks tell how much of the time the job had its core. */
static void run_phase(const char *name, void (*phase)(void)) {
    long start_ns = clock_ns(CLOCK_MONOTONIC);
    long start_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    phase();
    long cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
    (void)printf("\"%s\":{\"cpu_ns\":%ld,\"elapsed_ns\":%ld},", name, cpu_ns,
                 clock_ns(CLOCK_MONOTONIC) - start_ns);
}

static void work(void) {
    extensions_find();
    require(OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL), "cannot start OpenSSL");
    OQS_init();
    int refusal = counters_open();
    span_calibrate();
    (void)printf("{");
    run_phase("timing", measure);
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
