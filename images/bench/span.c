#include "span.h"
#include "job.h"

#include <stdlib.h>

enum { CALIBRATIONS = 201 };

static struct cost overhead;

long clock_ns(clockid_t clock) {
    struct timespec time;
    require(clock_gettime(clock, &time) == 0, "cannot read the clock");
    return (time.tv_sec * 1000 * NS_PER_MS) + time.tv_nsec;
}

static void add(long *total, long amount, long less, bool known) {
    *total = known && *total != UNKNOWN ? *total + (amount > less ? amount - less : 0) : UNKNOWN;
}

bool span_add(struct span *span, bool (*function)(void *), void *argument) {
    struct counts before = {0};
    struct counts after = {0};
    const char *top = span->probed ? stack_paint() : NULL;
    heap_watch(span->probed ? &span->heap : NULL);
    bool counted = counters_read(&before);
    long start_ns = clock_ns(CLOCK_MONOTONIC);
    bool succeeded = function(argument);
    long end_ns = clock_ns(CLOCK_MONOTONIC);
    counted = counters_read(&after) && counted;
    heap_watch(NULL);
    if (top) {
        long used = stack_used(top);
        span->stack_bytes = used > span->stack_bytes ? used : span->stack_bytes;
    }
    /* Counters stand still while another program has them, or on a core of another kind. Some
     * hypervisors offer ones that never move. */
    counted = counted && after.cycles > before.cycles &&
              after.enabled_ns - before.enabled_ns == after.running_ns - before.running_ns;
    add(&span->cost.ns, end_ns - start_ns, overhead.ns, true);
    add(&span->cost.cycles, after.cycles - before.cycles, overhead.cycles, counted);
    add(&span->cost.instructions, after.instructions - before.instructions, overhead.instructions,
        counted);
    return succeeded;
}

static bool nothing([[maybe_unused]] void *argument) {
    return true;
}

static int by_time(const void *one, const void *other) {
    long difference = ((const struct cost *)one)->ns - ((const struct cost *)other)->ns;
    return (difference > 0) - (difference < 0);
}

void span_calibrate(void) {
    bool (*volatile function)(void *) = nothing; /* Or the compiler would leave the call out. */
    struct cost costs[CALIBRATIONS];
    for (size_t i = 0; i < CALIBRATIONS; i++) {
        struct span span = {0};
        (void)span_add(&span, function, NULL);
        costs[i] = span.cost;
    }
    qsort(costs, CALIBRATIONS, sizeof *costs, by_time);
    overhead = costs[CALIBRATIONS / 2];
    if (overhead.cycles == UNKNOWN) {
        overhead.cycles = overhead.instructions = 0;
    }
}
