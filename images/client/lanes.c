#include "lanes.h"
#include "../meter/clock.h"
#include "context.h"
#include "record.h"

#include <err.h>
#include <pthread.h>
#include <string.h>

enum {
    FAILURES_IN_A_ROW = 3, /* After these, the cell is broken and more attempts tell nothing. */
    DRAIN_EVERY_US = 10000,
    LARGE_BODY_BYTES = 1 << 20, /* With more, even one attempt could fill the capture's ring. */
    REPORT_EVERY_US = US_PER_S, /* Each report wakes the container engine, which costs CPU. */
    /* SPHINCS+, MAYO, CROSS and UOV keep megabytes on the stack. */
    STACK_BYTES = 16 << 20,
};

struct run {
    struct client *client;
    struct batch *batch;
    size_t number;
    struct target target;
    struct attempt failure; /* Why there is no context, or no ticket. */
    pthread_mutex_t lock;   /* Guards the fields below, and the client. */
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

/* Takes the lock held, and lets go of it meanwhile. */
static struct attempt attempt_on_free_port(struct run *run, SSL_SESSION **ticket) {
    struct attempt attempt;
    long tries = 0;
    do {
        attempt = attempt_new(take_port(run));
        unlock(run);
        attempt_run(&attempt, run->batch, &run->target, ticket);
        lock(run);
        run->state_in_use[attempt.client_port % LINK_STATES] = false;
    } while (attempt.port_taken && ++tries < PORTS);
    return attempt;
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
        struct attempt attempt = attempt_on_free_port(run, NULL);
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

static bool run_lanes(struct run *run, const pthread_attr_t *attributes) {
    pthread_t threads[MAX_LANES];
    long attempts = run->batch->warmups + run->batch->count;
    long wanted = run->batch->lanes < attempts ? run->batch->lanes : attempts;
    long running = 0;
    lock(run);
    while (running < wanted && pthread_create(&threads[running], attributes, lane, run) == 0) {
        running++;
    }
    run->start_us = run->next_start_us = run->last_end_us = now_us();
    unlock(run);
    bool whole = running == wanted;
    for (long i = 0; i < running; i++) {
        if (running == 1 && run->batch->body_bytes < LARGE_BODY_BYTES) {
            whole = pthread_join(threads[i], NULL) == 0 && whole;
        } else {
            join_draining(run, threads[i]);
        }
    }
    return whole;
}

/* The full handshake that gets the ticket for a whole batch. Only its failure is recorded. */
static void *fetch_ticket(void *argument) {
    struct run *run = argument;
    SSL_SESSION *ticket = NULL;
    long tries = 0;
    lock(run);
    do {
        run->failure = attempt_on_free_port(run, &ticket);
        capture_drain(&run->client->capture);
    } while (run->failure.timed_out && run->batch->lossy && ++tries < FAILURES_IN_A_ROW);
    run->target.session = ticket;
    unlock(run);
    return NULL;
}

static bool run_batch(struct run *run, const pthread_attr_t *attributes) {
    struct batch *batch = run->batch;
    if (run->target.context && batch->resumed) {
        pthread_t thread;
        if (pthread_create(&thread, attributes, fetch_ticket, run) != 0) {
            return false;
        }
        join_draining(run, thread);
    }
    if (run->target.context && (run->target.session || !batch->resumed)) {
        return run_lanes(run, attributes);
    }
    /* No figure of a ticket's handshake may pass for one of the cell's. */
    struct attempt failure = attempt_new(-1);
    failure.stage = run->target.context ? "ticket" : run->failure.stage;
    failure.timed_out = run->failure.timed_out;
    memcpy(failure.error, run->failure.error, sizeof failure.error);
    batch->gave_up = true;
    record_attempt(run->client->record, run->number, 0, false, failure.start_us, &failure, true);
    return true;
}

bool batch_run(struct client *client, struct batch *batch, size_t number) {
    struct run run = {.client = client,
                      .batch = batch,
                      .number = number,
                      .target.server = client->server,
                      .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) {
        return false;
    }
    run.target.context = context_new(batch, client->key_log, &run.failure);
    bool whole =
        pthread_attr_setstacksize(&attributes, STACK_BYTES) == 0 && run_batch(&run, &attributes);
    if (!whole) {
        warnx("cannot start %ld threads", batch->lanes);
    }
    SSL_SESSION_free(run.target.session);
    SSL_CTX_free(run.target.context);
    return pthread_attr_destroy(&attributes) == 0 && whole;
}
