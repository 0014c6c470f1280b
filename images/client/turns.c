#include "turns.h"
#include "../meter/clock.h"
#include "../meter/yardstick.h"
#include "browser.h"
#include "context.h"
#include "session.h"

#include <limits.h>
#include <string.h>

enum {
    /* Ports whose link state is in use are passed over, and none may come round again in a block.
     */
    BLOCK_PORTS = PORTS / 2,
    TICKET_TIMEOUT_US = 120 * US_PER_S,
};
static const long TICKET_LIFE_US = 12L * 3600 * US_PER_S; /* Half of what nginx.conf gives it. */

/* Attempts of one cell start on a grid, which goes on through turns that follow each other. */
struct grid {
    long cell;
    long next_us;
};

/* When the attempts in flight will let one of this turn start, unless one ends sooner. Without a
 * turn: when none is in flight. */
static long room_at_us(const struct client *client, const struct turn *turn) {
    long others_us = 0, own_us = LONG_MAX, own = 0, in_flight = 0;
    long time_us = now_us();
    for (const struct lane *lane = client->lanes; lane < client->lanes + MAX_IN_FLIGHT; lane++) {
        const struct turn *its = lane->place.turn;
        if (!its) {
            continue;
        }
        in_flight++;
        bool patient = turn && turn->patience_us && its->patience_us;
        long late_us = patient ? lane->start_us + its->patience_us : LONG_MAX;
        if (!turn || its->cell != turn->cell) {
            others_us = late_us > others_us ? late_us : others_us;
        } else if (late_us > time_us) {
            own++;
            own_us = late_us < own_us ? late_us : own_us;
        }
    }
    if (in_flight == MAX_IN_FLIGHT) {
        return LONG_MAX;
    }
    return turn && own >= turn->lanes && own_us > others_us ? own_us : others_us;
}

static void await_room(struct client *client, const struct turn *turn) {
    long until_us = 0;
    while ((until_us = room_at_us(client, turn)) > now_us()) {
        lanes_wait(client, until_us);
    }
}

/* Waits for the first free point on the grid. */
static void await_start(struct client *client, const struct turn *turn, struct grid *grid) {
    long time_us = now_us();
    if (grid->cell != turn->cell) {
        *grid = (struct grid){turn->cell, time_us};
    } else if (turn->gap_us && time_us > grid->next_us) {
        grid->next_us += (((time_us - grid->next_us) / turn->gap_us) + 1) * turn->gap_us;
    }
    while (now_us() < grid->next_us) {
        lanes_wait(client, grid->next_us);
    }
    grid->next_us += turn->gap_us;
}

static bool has_ticket(const struct setup *setup) {
    return setup->module_context ? setup->module.has_ticket(setup->module_context)
                                 : setup->session || setup->browser_has_ticket;
}

/* The full handshake that gets a ticket is no attempt of the cell's, so neither its figures nor
 * the cell's time limit apply. */
static struct attempt fetch_ticket(struct client *client, struct turn turn) {
    struct setup *setup = &client->setups[turn.setup];
    struct attempt attempt;
    SSL_SESSION *ticket = NULL;
    long tries = 0;
    turn.timeout_us = turn.timeout_us > TICKET_TIMEOUT_US ? turn.timeout_us : TICKET_TIMEOUT_US;
    await_room(client, NULL);
    if (setup->module_context) {
        setup->module.forget_ticket(setup->module_context);
    }
    do {
        attempt = lanes_attempt(client, &turn, 0, &ticket);
    } while (attempt.timed_out && turn.lossy && ++tries < FAILURES_IN_A_ROW);
    SSL_SESSION_free(setup->session);
    setup->session = ticket;
    setup->session_us = now_us();
    if (!attempt.stage && !has_ticket(setup)) {
        fail(&attempt, "ticket", "the server sent no ticket");
    }
    return attempt;
}

static bool give_context(struct setup *setup, FILE **key_log, struct attempt *failure) {
    if (setup->browser) {
        return browser_start(key_log) || fail(failure, "setup", "Chromium did not start");
    }
    if (setup->module_path) {
        return setup->module_context || session_equip(setup, key_log, failure);
    }
    setup->context = setup->context ? setup->context : context_new(setup, key_log, failure);
    return setup->context;
}

/* Gives the setup its context and its ticket, if it lacks them. If that fails, so does the cell. */
static bool equip(struct client *client, struct place place, bool first_in_block) {
    struct setup *setup = &client->setups[place.turn->setup];
    struct attempt failure = attempt_new(-1);
    bool ready = give_context(setup, &client->block.key_log, &failure);
    /* In mutual TLS, each block's capture must hold the handshake that has the certificate.
     * A server's cache has room for little more than a block's sessions. */
    bool stale = !has_ticket(setup) || now_us() - setup->session_us > TICKET_LIFE_US ||
                 ((setup->identity || setup->cached) && first_in_block);
    if (ready && setup->resumed && stale) {
        struct attempt fetched = fetch_ticket(client, *place.turn);
        failure.stage = fetched.stage ? "ticket" : NULL;
        failure.timed_out = fetched.timed_out;
        memcpy(failure.error, fetched.error, sizeof failure.error);
    }
    if (failure.stage) {
        place.index = client->block.attempts++;
        place.warmup = true;
        client->tallies[place.turn->cell].gave_up = true;
        block_record(&client->block, &place, &failure, true);
    }
    return !failure.stage;
}

static bool wants_more(const struct client *client, const struct turn *turn, long started) {
    const struct tally *tally = &client->tallies[turn->cell];
    long measured = started - turn->warmups;
    bool spent = turn->limit_us && tally->spent_us >= turn->limit_us;
    bool full = measured > 0 && capture_is_full(&client->block.capture);
    return !tally->gave_up && !full && measured < turn->count &&
           (measured < turn->needed || !spent);
}

static bool take_turn(struct client *client, const struct turn *turn, struct grid *grid) {
    struct tally *tally = &client->tallies[turn->cell];
    bool first_in_block = !tally->seen;
    if (first_in_block) {
        *tally = (struct tally){.seen = true, .failures = turn->failures};
    }
    if (!wants_more(client, turn, 0)) {
        return true;
    }
    await_room(client, turn);
    block_note_turn(&client->block, turn);
    struct place place = {.turn = turn, .turn_number = client->block.turns++};
    place.yardstick_ns = yardstick_ns();
    if (!equip(client, place, first_in_block)) {
        return true;
    }
    /* Handing an attempt to another thread would only cost time. */
    bool alone = turn->lanes == 1 && !turn->patience_us &&
                 client->setups[turn->setup].body_bytes < LARGE_BODY_BYTES;
    for (long started = 0; wants_more(client, turn, started); started++) {
        await_room(client, turn);
        await_start(client, turn, grid);
        /* rustls and Chromium spend a ticket on each attempt, and a failed one brings none. */
        if (!wants_more(client, turn, started) || !equip(client, place, false)) {
            break;
        }
        place.index = client->block.attempts++;
        place.warmup = started < turn->warmups;
        long seed = turn->seed && !place.warmup ? turn->seed + started - turn->warmups : 0;
        if (alone) {
            struct attempt attempt = lanes_attempt(client, turn, seed, NULL);
            lanes_finish(client, &place, &attempt);
        } else if (!lanes_start(client, &place, seed)) {
            return false;
        }
    }
    return true;
}

bool turns_take(struct client *client, const struct turn *turns, long count, long limit_us,
                long *taken) {
    struct grid grid = {.cell = -1};
    long stop_us = now_us() + limit_us;
    bool whole = true;
    for (*taken = 0; whole && *taken < count;) {
        whole = take_turn(client, &turns[(*taken)++], &grid);
        if (now_us() >= stop_us || capture_is_full(&client->block.capture) ||
            client->block.ports >= BLOCK_PORTS) {
            break;
        }
    }
    await_room(client, NULL);
    return whole;
}
