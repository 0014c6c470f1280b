#include "lanes.h"
#include "attempt.h"
#include "clock.h"
#include "record.h"

#include <err.h>
#include <pthread.h>

enum {
    FAILURES_IN_A_ROW = 3, /* After these, the cell is broken and more attempts tell nothing. */
    DRAIN_EVERY_US = 10000,
    REPORT_EVERY_US = US_PER_S, /* Each report wakes the container engine, which costs CPU. */
    /* SPHINCS+, MAYO, CROSS and UOV keep megabytes on the stack. */
    STACK_BYTES = 16 << 20,
};

struct run {
    struct client *client;
    struct batch *batch;
    size_t number;
    SSL_CTX *context;
    pthread_mutex_t lock; /* Guards the fields below, and the client. */
    bool state_in_use[LINK_STATES];
    long start_us;
    long next_start_us;
    long last_end_us;
    long started;
    long failures;
};

static void lock(struct run *run) {
    if (pthread_mutex_lock(&run->lock) != 0) {
        abort();
    }
}

static void unlock(struct run *run) {
    if (pthread_mutex_unlock(&run->lock) != 0) {
        abort();
    }
}

static void sleep_until(long time_us) {
    struct timespec time = timespec_of(time_us);
    (void)clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

static bool wants_more(const struct run *run) {
    const struct batch *batch = run->batch;
    long measured = run->started - batch->warmups;
    bool enough = run->last_end_us - run->start_us >= batch->limit_us ||
                  capture_is_full(&run->client->capture);
    return !batch->gave_up && measured < batch->count && (measured < batch->min_count || !enough);
}

/* The first free point on the batch's grid of start times. */
static long book_start(struct run *run) {
    long gap_us = run->batch->gap_us;
    long late_us = now_us() - run->next_start_us;
    long start_us = run->next_start_us + (late_us > 0 ? ((late_us / gap_us) + 1) * gap_us : 0);
    run->next_start_us = start_us + gap_us;
    return start_us;
}

/* The next port whose link state no other attempt is using. */
static long take_port(struct run *run) {
    long port = 0;
    do {
        port = run->client->next_port;
        run->client->next_port = FIRST_PORT + ((port + 1 - FIRST_PORT) % PORTS);
    } while (run->state_in_use[port % LINK_STATES]);
    run->state_in_use[port % LINK_STATES] = true;
    return port;
}

static void finish(struct run *run, const struct attempt *attempt, long index) {
    struct client *client = run->client;
    bool warmup = index < run->batch->warmups;
    if (!attempt->stage) {
        run->failures = 0;
    } else if (!(attempt->timed_out && run->batch->lossy) && ++run->failures >= FAILURES_IN_A_ROW) {
        run->batch->gave_up = true;
    }
    long end_us = attempt->start_us + attempt->total_us;
    run->last_end_us = end_us > run->last_end_us ? end_us : run->last_end_us;
    record_attempt(client->record, run->number, index, warmup, run->start_us, attempt,
                   run->batch->gave_up);
    capture_drain(&client->capture);
    client->measured += !warmup;
    if (end_us - client->reported_us >= REPORT_EVERY_US) {
        client->reported_us = end_us;
        (void)printf("%ld\n", client->measured);
        (void)fflush(stdout);
    }
}

static void *lane(void *argument) {
    struct run *run = argument;
    lock(run);
    while (wants_more(run)) {
        if (run->batch->gap_us) {
            long start_us = book_start(run);
            unlock(run);
            sleep_until(start_us);
            lock(run);
            if (!wants_more(run)) {
                break;
            }
        }
        long index = run->started++;
        struct attempt attempt;
        long tries = 0;
        do {
            attempt = attempt_new(take_port(run));
            unlock(run);
            attempt_run(&attempt, run->context, run->batch, run->client->server);
            lock(run);
            run->state_in_use[attempt.client_port % LINK_STATES] = false;
        } while (attempt.port_taken && ++tries < PORTS);
        finish(run, &attempt, index);
    }
    unlock(run);
    return NULL;
}

/* Overlapping flights could fill the ring before any of them ends, so it is drained meanwhile. */
static void join_draining(struct run *run, pthread_t thread) {
    for (;;) {
        struct timespec until = timespec_of(now_us() + DRAIN_EVERY_US);
        if (pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &until) == 0) {
            return;
        }
        lock(run);
        capture_drain(&run->client->capture);
        unlock(run);
    }
}

static bool run_lanes(struct run *run) {
    pthread_t threads[MAX_LANES];
    pthread_attr_t attributes;
    long attempts = run->batch->warmups + run->batch->count;
    long wanted = run->batch->lanes < attempts ? run->batch->lanes : attempts;
    long running = 0;
    if (pthread_attr_init(&attributes) != 0) {
        return false;
    }
    bool sized = pthread_attr_setstacksize(&attributes, STACK_BYTES) == 0;
    lock(run);
    while (sized && running < wanted &&
           pthread_create(&threads[running], &attributes, lane, run) == 0) {
        running++;
    }
    run->start_us = run->next_start_us = run->last_end_us = now_us();
    unlock(run);
    bool whole = running == wanted;
    for (long i = 0; i < running; i++) {
        if (running == 1) {
            whole = pthread_join(threads[i], NULL) == 0 && whole;
        } else {
            join_draining(run, threads[i]);
        }
    }
    return pthread_attr_destroy(&attributes) == 0 && whole;
}

bool batch_run(struct client *client, struct batch *batch, size_t number) {
    struct attempt failure = attempt_new(-1);
    struct run run = {.client = client,
                      .batch = batch,
                      .number = number,
                      .context = context_new(batch, client->key_log, &failure),
                      .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!run.context) {
        batch->gave_up = true;
        record_attempt(client->record, number, 0, false, failure.start_us, &failure, true);
        return true;
    }
    bool whole = run_lanes(&run);
    if (!whole) {
        warnx("cannot start %ld threads", batch->lanes);
    }
    SSL_CTX_free(run.context);
    return whole;
}
