#include "turns.h"
#include "../meter/clock.h"
#include "../meter/yardstick.h"
#include "browser.h"
#include "context.h"
#include "session.h"

#include <limits.h>
#include <string.h>

enum {
    TICKET_TIMEOUT_US = 120 * US_PER_S,
    REPORT_EVERY_US = US_PER_S, /* Each report wakes the container engine, which costs CPU. */
    LOOK_EVERY_US = 500,        /* No thread ends with a close, so it has to be looked for. */
};
static const long TICKET_LIFE_US = 12L * 3600 * US_PER_S; /* Half of what nginx.conf gives it. */

/* Attempts of one cell start on a grid, which goes on through turns that follow each other. */
struct grid {
    long cell;
    long next_us;
};

static long later(long one_us, long other_us) {
    return one_us > other_us ? one_us : other_us;
}

/* When the attempts in flight will let one of this turn start, unless one ends sooner. */
static long room_at_us(struct client *client, const struct turn *turn) {
    const struct open_block *open = blocks_current(&client->blocks);
    long others_us = 0, own_us = LONG_MAX, own = 0;
    if (blocks_busy_states(&client->blocks, true) >= MAX_IN_FLIGHT) {
        return LONG_MAX;
    }
    long time_us = now_us();
    for (const struct lane *lane = client->lanes; lane < client->lanes + MAX_IN_FLIGHT; lane++) {
        if (!lane->open) {
            continue;
        }
        long late_us = turn->patience_us && lane->turn.patience_us
                           ? lane->start_us + later(turn->patience_us, lane->turn.patience_us)
                           : LONG_MAX;
        if (lane->open != open || lane->turn.cell != turn->cell) {
            others_us = later(late_us, others_us);
        } else if (late_us > time_us) {
            own++;
            own_us = late_us < own_us ? late_us : own_us;
        }
    }
    return own >= turn->lanes ? later(own_us, others_us) : others_us;
}

static void await_room(struct client *client, const struct turn *turn) {
    long until_us = 0;
    while ((until_us = room_at_us(client, turn)) > now_us()) {
        lanes_wait(client, until_us);
    }
}

/* Until all that is in flight is a straggler to this turn. */
static void await_lull(struct client *client, struct turn turn) {
    turn.cell = -1;
    await_room(client, &turn);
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

static bool is_in_flight(const struct client *client, long setup) {
    for (const struct lane *lane = client->lanes; lane < client->lanes + MAX_IN_FLIGHT; lane++) {
        if (lane->open && lane->turn.setup == setup) {
            return true;
        }
    }
    return false;
}

/* The full handshake that gets a ticket is no attempt of the cell's, so neither its figures nor
 * the cell's time limit apply. */
static struct attempt fetch_ticket(struct client *client, struct turn turn) {
    struct setup *setup = &client->setups[turn.setup];
    struct attempt attempt;
    SSL_SESSION *ticket = NULL;
    long tries = 0, most_us = later(turn.timeout_us, TICKET_TIMEOUT_US);
    if (setup->module_context) { /* Its stragglers would take the new ticket, or replace it. */
        while (is_in_flight(client, turn.setup)) {
            lanes_wait(client, LONG_MAX);
        }
        setup->module.forget_ticket(setup->module_context);
    }
    /* Everything waits for it, so where it straggles, a new one takes its place. */
    turn.timeout_us = turn.patience_us ? turn.patience_us : most_us;
    do {
        turn.timeout_us = turn.timeout_us < most_us / 2 ? 2 * turn.timeout_us : most_us;
        tries += turn.timeout_us == most_us;
        await_lull(client, turn);
        attempt = lanes_attempt(client, &turn, 0, &ticket);
    } while (attempt.timed_out && turn.lossy && tries < FAILURES_IN_A_ROW);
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
    struct open_block *open = blocks_current(&client->blocks);
    struct attempt failure = attempt_new(-1);
    bool ready = give_context(setup, &client->key_log, &failure);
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
        place.index = open->block.attempts++;
        place.warmup = true;
        open->tallies[place.turn->cell].gave_up = true;
        block_record(&open->block, &place, &failure, true);
    }
    return !failure.stage;
}

static bool wants_more(const struct open_block *open, const struct turn *turn, long started) {
    const struct tally *tally = &open->tallies[turn->cell];
    long measured = started - turn->warmups;
    bool spent = turn->limit_us && tally->spent_us >= turn->limit_us;
    bool full = measured > 0 && packets_full(&open->block.packets);
    return !tally->gave_up && !full && measured < turn->count &&
           (measured < turn->needed || !spent);
}

static void report_progress(const struct open_block *open) {
    static long reported_us;
    if (now_us() - reported_us >= REPORT_EVERY_US) {
        reported_us = now_us();
        (void)printf("%ld\n", open->started);
        (void)fflush(stdout);
    }
}

static bool take_turn(struct client *client, const struct turn *turn, struct grid *grid) {
    struct open_block *open = blocks_current(&client->blocks);
    struct tally *tally = &open->tallies[turn->cell];
    bool first_in_block = !tally->seen;
    if (first_in_block) {
        *tally = (struct tally){.seen = true, .failures = turn->failures};
    }
    if (!wants_more(open, turn, 0)) {
        return true;
    }
    await_room(client, turn);
    block_note_turn(&open->block, turn);
    struct place place = {.turn = turn, .turn_number = open->block.turns++};
    place.yardstick_ns = yardstick_ns();
    if (!equip(client, place, first_in_block)) {
        return true;
    }
    /* Handing an attempt to another thread would only cost time. */
    bool alone = turn->lanes == 1 && !turn->patience_us &&
                 client->setups[turn->setup].body_bytes < LARGE_BODY_BYTES;
    for (long started = 0; wants_more(open, turn, started); started++) {
        await_room(client, turn);
        await_start(client, turn, grid);
        /* rustls and Chromium spend a ticket on each attempt, and a failed one brings none. */
        if (!wants_more(open, turn, started) || !equip(client, place, false)) {
            break;
        }
        place.index = open->block.attempts++;
        place.warmup = started < turn->warmups;
        tally->started += !place.warmup;
        open->started += !place.warmup;
        long seed = turn->seed && !place.warmup ? turn->seed + started - turn->warmups : 0;
        if (alone) {
            struct attempt attempt = lanes_attempt(client, turn, seed, NULL);
            lanes_finish(open, &place, &attempt);
        } else if (!lanes_start(client, &place, seed)) {
            return false;
        }
        report_progress(open);
    }
    return true;
}

bool turns_take(struct client *client, const struct turn *turns, long count, long limit_us,
                long *taken) {
    const struct open_block *open = blocks_current(&client->blocks);
    struct grid grid = {.cell = -1};
    long stop_us = now_us() + limit_us;
    bool whole = true;
    for (*taken = 0; whole && *taken < count;) {
        whole = take_turn(client, &turns[(*taken)++], &grid);
        if (now_us() >= stop_us || packets_full(&open->block.packets) ||
            open->ports >= BLOCK_PORTS) {
            break;
        }
    }
    const struct turn last = *taken ? turns[*taken - 1] : (struct turn){.lanes = 1};
    await_lull(client, last);
    /* The states that stay busy are lost to the next link. */
    long most_busy = last.patience_us ? LINK_STATES / 2 : 0;
    while (blocks_busy_states(&client->blocks, false) > most_busy) {
        lanes_wait(client, now_us() + LOOK_EVERY_US);
    }
    return whole;
}
