// What the link does to a packet: loss, then delay, then the queue and the rate limit. That is the
// order of the netem backend too. Outages in time, which netem lacks, come last. Nothing here reads
// a clock or a device.
#ifndef PQTLS_LINK_MODEL_H
#define PQTLS_LINK_MODEL_H

#include "outage.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { LINK_STATES = 512 }; // As in analysis/model/link.py.
enum { UP, DOWN, DIRECTIONS };
enum { ALL_STATES = DIRECTIONS * LINK_STATES };
#define NEVER INT64_MAX

struct direction {
    int64_t delay_ns;
    int64_t jitter_ns;
    // Loss is a chain of two states. Independent loss has the same value in all three.
    double loss_first;
    double loss_after_kept;
    double loss_after_lost;
    double rate_bit; // A second; 0: unlimited.
    int64_t queue_packets;
    struct outages outages;
};

struct packet {
    struct packet *next;
    int64_t start_ns; // When it stops waiting for the rate limit.
    int64_t due_ns;
    bool lost; // In an outage. It takes its share of the queue and the rate, but never arrives.
    size_t size;
    uint8_t bytes[];
};

struct chance {
    uint64_t random;
    double loss_next;
    // Those of the up direction serve both. Outages are timed from the first packet.
    uint64_t outage_seed;
    int64_t first_ns;
};

struct state {
    struct direction way;
    // The connection that was seeded last has draws of its own, which the late packets of an
    // earlier one on this state must not use up.
    int seeded_port;
    struct chance seeded, others;
    int64_t delayed_ns; // When the latest packet ends its delay: none may overtake it.
    int64_t idle_ns;    // When the rate limiter has sent all that it holds.
    struct packet *head, *tail;
    struct packet *waiting; // The first of those that still wait at `delayed_ns`.
    int64_t waiting_packets;
};

struct model {
    struct state states[ALL_STATES];
    int64_t due_ns[ALL_STATES]; // Of each state's head, side by side for a quick search.
    size_t earliest;
    bool shared; // Every packet takes the first state of its direction.
};

enum fate { ACCEPTED, LOST, QUEUE_FULL, NO_MEMORY };

// Gives the states this link and fresh draws, and drops the packets that they hold. Those that are
// `kept` stay as they are, in both directions. `model` must be zeroed or in use.
void model_reset(struct model *model, const struct direction directions[DIRECTIONS], uint64_t seed,
                 const bool kept[LINK_STATES]);

// The state of an IPv4 packet, as `direction * LINK_STATES + client port % LINK_STATES`, or -1 if
// it is not one. `client` is in network order.
int model_classify(const uint8_t *bytes, size_t size, uint32_t client);

// If this IPv4 packet is a seed (see seed.h), takes it in and returns true.
bool model_seed(struct model *model, const uint8_t *bytes, size_t size);

enum fate model_offer(struct model *model, size_t index, const uint8_t *bytes, size_t size,
                      int64_t now_ns);

// When the next packet leaves, or NEVER.
int64_t model_due_ns(const struct model *model);

// The next packet that is due by `now_ns`, for the caller to free, or NULL.
struct packet *model_take(struct model *model, int64_t now_ns);

#endif
