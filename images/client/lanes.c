#include "lanes.h"
#include "../link/seed.h"
#include "../meter/clock.h"

#include <errno.h>
#include <openssl/rand.h>
#include <unistd.h>

enum { DRAIN_EVERY_US = 10000 };

static _Thread_local FILE *own_key_log;

static ssize_t write_keys([[maybe_unused]] void *cookie, const char *bytes, size_t size) {
    /* The stream's error flag is checked when it is closed. */
    return (ssize_t)fwrite(bytes, 1, size, own_key_log);
}

FILE *lanes_open_key_log(void) {
    FILE *file = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_keys});
    if (file) { /* Each line then leaves whole, and from the thread that wrote it. */
        must(setvbuf(file, NULL, _IOLBF, BUFSIZ));
    }
    return file;
}

/* If it cannot be sent, the attempt's losses are as random as ever, and only do not repeat. */
static void send_seed(union address server, long server_port, long client_port, long seed) {
    struct seed_note note = {SEED_MARK, (uint64_t)client_port, (uint64_t)seed};
    socklen_t length = set_port(&server, server_port);
    int out = socket(server.any.sa_family, SOCK_DGRAM, 0);
    if (out >= 0) {
        (void)sendto(out, &note, sizeof note, 0, &server.any, length);
        (void)close(out);
    }
}

static bool any_farewell(const struct blocks *blocks) {
    for (const struct flow *flow = blocks->flows; flow < blocks->flows + LINK_STATES; flow++) {
        if (flow->farewell.size) {
            return true;
        }
    }
    return false;
}

/* A farewell is repeated when the capture is drained, and the other threads may not come to that
 * for seconds. */
static void *keep_closing(void *argument) {
    struct client *client = argument;
    const struct timespec pause = timespec_of(DRAIN_EVERY_US);
    must(pthread_mutex_lock(&client->lock));
    while (!client->closing) {
        if (!any_farewell(&client->blocks)) {
            must(pthread_cond_wait(&client->farewell, &client->lock));
            continue;
        }
        (void)blocks_busy_states(&client->blocks, false);
        must(pthread_mutex_unlock(&client->lock));
        (void)nanosleep(&pause, NULL);
        must(pthread_mutex_lock(&client->lock));
    }
    must(pthread_mutex_unlock(&client->lock));
    return NULL;
}

static void wake_closer(struct client *client) {
    if (!client->has_closer) {
        must(pthread_cond_init(&client->farewell, NULL));
        must(!start_thread(&client->closer, keep_closing, client));
        client->has_closer = true;
    }
    must(pthread_cond_signal(&client->farewell));
}

static struct attempt attempt_on(struct client *client, struct open_block *open, struct flow *flow,
                                 const struct turn *turn, long seed, SSL_SESSION **ticket) {
    struct setup *setup = &client->setups[turn->setup];
    struct attempt attempt;
    block_note_attempt(&open->block, turn);
    own_key_log = open->block.key_log;
    for (;;) {
        attempt = attempt_new(flow->port);
        must(pthread_mutex_unlock(&client->lock));
        if (seed) {
            send_seed(client->blocks.server, setup->port, attempt.client_port, seed);
        }
        attempt_run(&attempt, client->blocks.server, setup, turn, ticket);
        must(pthread_mutex_lock(&client->lock));
        /* Later ports are the next block's. */
        if (!attempt.port_taken || open->ended || open->ports >= BLOCK_PORTS + (BLOCK_PORTS / 4)) {
            break;
        }
        flow_free(flow);
        flow = blocks_take_port(&client->blocks, open);
    }
    setup->browser_has_ticket = setup->browser && !attempt.stage;
    capture_drain(&client->blocks.capture);
    flow_end_attempt(flow, &attempt, turn, setup->quic);
    if (attempt.farewell.size) {
        wake_closer(client);
    }
    return attempt;
}

struct attempt lanes_attempt(struct client *client, const struct turn *turn, long seed,
                             SSL_SESSION **ticket) {
    struct open_block *open = blocks_current(&client->blocks);
    return attempt_on(client, open, blocks_take_port(&client->blocks, open), turn, seed, ticket);
}

void lanes_finish(struct open_block *open, const struct place *place,
                  const struct attempt *attempt) {
    struct tally *tally = &open->tallies[place->turn->cell];
    if (!attempt->stage) {
        tally->failures = 0;
    } else if (!(attempt->timed_out && place->turn->lossy)) {
        tally->gave_up |= ++tally->failures >= FAILURES_IN_A_ROW;
    }
    long from_us = attempt->start_us > tally->last_end_us ? attempt->start_us : tally->last_end_us;
    long end_us = attempt->start_us + attempt->total_us;
    if (end_us > from_us) {
        tally->spent_us += end_us - from_us;
        tally->last_end_us = end_us;
    }
    block_record(&open->block, place, attempt, tally->gave_up && attempt->stage);
}

static void *work(void *argument) {
    struct lane *lane = argument;
    struct client *client = lane->client;
    /* OpenSSL seeds two generators for each thread, which no handshake should pay for. */
    unsigned char byte = 0;
    (void)RAND_bytes(&byte, 1);
    (void)RAND_priv_bytes(&byte, 1);
    must(pthread_mutex_lock(&client->lock));
    while (!client->closing) {
        if (!lane->open) {
            must(pthread_cond_wait(&lane->work, &client->lock));
            continue;
        }
        struct attempt attempt =
            attempt_on(client, lane->open, lane->flow, &lane->turn, lane->seed, NULL);
        lanes_finish(lane->open, &lane->place, &attempt);
        lane->open = NULL;
        must(pthread_cond_signal(&client->ended));
    }
    must(pthread_mutex_unlock(&client->lock));
    return NULL;
}

bool lanes_start(struct client *client, const struct place *place, long seed) {
    struct lane *lane = client->lanes;
    while (lane->open) {
        lane++;
    }
    if (!lane->has_thread) {
        lane->client = client;
        must(pthread_cond_init(&lane->work, NULL));
        if (!start_thread(&lane->thread, work, lane)) {
            return false;
        }
        lane->has_thread = true;
    }
    lane->open = blocks_current(&client->blocks);
    lane->flow = blocks_take_port(&client->blocks, lane->open);
    lane->turn = *place->turn;
    lane->place = *place;
    lane->place.turn = &lane->turn;
    lane->seed = seed;
    lane->start_us = now_us();
    must(pthread_cond_signal(&lane->work));
    return true;
}

/* Overlapping flights could fill the ring before any of them ends, so it is drained meanwhile. */
void lanes_wait(struct client *client, long until_us) {
    long drain_us = now_us() + DRAIN_EVERY_US;
    struct timespec until = timespec_of(until_us < drain_us ? until_us : drain_us);
    int status = pthread_cond_clockwait(&client->ended, &client->lock, CLOCK_MONOTONIC, &until);
    if (status == ETIMEDOUT && drain_us < until_us) {
        capture_drain(&client->blocks.capture);
    }
}

static void join(struct client *client, pthread_t thread, pthread_cond_t *awaited) {
    must(pthread_cond_signal(awaited));
    must(pthread_mutex_unlock(&client->lock));
    must(pthread_join(thread, NULL));
    must(pthread_mutex_lock(&client->lock));
}

void lanes_close(struct client *client) {
    client->closing = true;
    for (struct lane *lane = client->lanes; lane < client->lanes + MAX_IN_FLIGHT; lane++) {
        if (lane->has_thread) {
            join(client, lane->thread, &lane->work);
        }
    }
    if (client->has_closer) {
        join(client, client->closer, &client->farewell);
    }
}
