#include "lanes.h"
#include "../link/seed.h"
#include "../meter/clock.h"

#include <errno.h>
#include <openssl/rand.h>
#include <unistd.h>

enum {
    DRAIN_EVERY_US = 10000,
    REPORT_EVERY_US = US_PER_S, /* Each report wakes the container engine, which costs CPU. */
};

/* The next port whose link state no other attempt is using. */
static long take_port(struct client *client) {
    long port = 0;
    do {
        port = client->next_port;
        client->block.ports++;
        client->next_port = FIRST_PORT + ((port + 1 - FIRST_PORT) % PORTS);
    } while (client->state_in_use[port % LINK_STATES]);
    client->state_in_use[port % LINK_STATES] = true;
    return port;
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

struct attempt lanes_attempt(struct client *client, const struct turn *turn, long seed,
                             SSL_SESSION **ticket) {
    struct setup *setup = &client->setups[turn->setup];
    struct attempt attempt;
    long tries = 0;
    block_note_attempt(&client->block, turn);
    do {
        attempt = attempt_new(take_port(client));
        must(pthread_mutex_unlock(&client->lock));
        if (seed) {
            send_seed(client->server, setup->port, attempt.client_port, seed);
        }
        attempt_run(&attempt, client->server, setup, turn, ticket);
        must(pthread_mutex_lock(&client->lock));
        client->state_in_use[attempt.client_port % LINK_STATES] = false;
    } while (attempt.port_taken && ++tries < PORTS);
    setup->browser_has_ticket = setup->browser && !attempt.stage;
    capture_drain(&client->block.capture);
    return attempt;
}

void lanes_finish(struct client *client, const struct place *place, const struct attempt *attempt) {
    struct tally *tally = &client->tallies[place->turn->cell];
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
    block_record(&client->block, place, attempt, tally->gave_up && attempt->stage);
    if (end_us - client->reported_us >= REPORT_EVERY_US) {
        client->reported_us = end_us;
        (void)printf("%ld\n", client->block.measured);
        (void)fflush(stdout);
    }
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
        if (!lane->place.turn) {
            must(pthread_cond_wait(&lane->work, &client->lock));
            continue;
        }
        struct attempt attempt = lanes_attempt(client, lane->place.turn, lane->seed, NULL);
        lanes_finish(client, &lane->place, &attempt);
        lane->place.turn = NULL;
        must(pthread_cond_signal(&client->ended));
    }
    must(pthread_mutex_unlock(&client->lock));
    return NULL;
}

bool lanes_start(struct client *client, const struct place *place, long seed) {
    struct lane *lane = client->lanes;
    while (lane->place.turn) {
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
    lane->place = *place;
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
        capture_drain(&client->block.capture);
    }
}

void lanes_close(struct client *client) {
    client->closing = true;
    for (struct lane *lane = client->lanes; lane < client->lanes + MAX_IN_FLIGHT; lane++) {
        if (lane->has_thread) {
            must(pthread_cond_signal(&lane->work));
            must(pthread_mutex_unlock(&client->lock));
            must(pthread_join(lane->thread, NULL));
            must(pthread_mutex_lock(&client->lock));
        }
    }
}
