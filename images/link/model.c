#include "model.h"

#include <netinet/ip.h>
#include <stdlib.h>
#include <string.h>

// SplitMix64 (Steele, Lea and Flood, 2014). It needs no warming up, which matters where a state
// sees only a few packets.
static uint64_t draw(uint64_t *random) {
    uint64_t bits = *random += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

// Uniform in [0, 1).
static double draw_share(uint64_t *random) {
    return (double)(draw(random) >> 11) * 0x1p-53;
}

static int64_t later(int64_t a, int64_t b) {
    return a > b ? a : b;
}

void model_reset(struct model *model, const struct direction directions[DIRECTIONS],
                 uint64_t seed) {
    memmove(model->directions, directions, sizeof model->directions);
    for (size_t index = 0; index < ALL_STATES; index++) {
        struct state *state = &model->states[index];
        while (state->head) {
            struct packet *packet = state->head;
            state->head = packet->next;
            free(packet);
        }
        *state = (struct state){.random = draw(&seed),
                                .loss_next = directions[index / LINK_STATES].loss_first};
        model->due_ns[index] = NEVER;
    }
}

int model_classify(const uint8_t *bytes, size_t size, uint32_t client) {
    struct iphdr ip;
    if (size < sizeof ip)
        return -1;
    memcpy(&ip, bytes, sizeof ip);
    if (ip.version != 4)
        return -1;
    int direction = ip.saddr == client ? UP : DOWN;
    // TCP and UDP both begin with the source port and the destination port.
    size_t low_byte = (size_t)ip.ihl * 4 + (direction == UP ? 1 : 3);
    bool has_ports = (ip.protocol == IPPROTO_TCP || ip.protocol == IPPROTO_UDP) &&
                     (ntohs(ip.frag_off) & IP_OFFMASK) == 0 && low_byte < size;
    return direction * LINK_STATES + (has_ports ? bytes[low_byte] % LINK_STATES : 0);
}

static void stop_waiting(struct state *state) {
    state->waiting = state->waiting->next;
    state->waiting_packets--;
}

enum fate model_offer(struct model *model, size_t index, const uint8_t *bytes, size_t size,
                      int64_t now_ns) {
    const struct direction *way = &model->directions[index / LINK_STATES];
    struct state *state = &model->states[index];

    bool lost = draw_share(&state->random) < state->loss_next;
    state->loss_next = lost ? way->loss_after_lost : way->loss_after_kept;
    if (lost)
        return LOST;

    int64_t jitter_ns = (int64_t)((2 * draw_share(&state->random) - 1) * (double)way->jitter_ns);
    state->delayed_ns = later(state->delayed_ns, now_ns + later(0, way->delay_ns + jitter_ns));

    while (state->waiting && state->waiting->start_ns <= state->delayed_ns)
        stop_waiting(state);
    if (state->idle_ns > state->delayed_ns && state->waiting_packets >= way->queue_packets)
        return QUEUE_FULL;

    struct packet *packet = malloc(sizeof *packet + size);
    if (!packet)
        return NO_MEMORY;
    int64_t start_ns = later(state->delayed_ns, state->idle_ns);
    int64_t sending_ns = way->rate_bit > 0 ? (int64_t)((double)size * 8e9 / way->rate_bit) : 0;
    state->idle_ns = start_ns + sending_ns;
    *packet = (struct packet){.start_ns = start_ns, .due_ns = state->idle_ns, .size = size};
    memcpy(packet->bytes, bytes, size);

    if (state->head) {
        state->tail->next = packet;
    } else {
        state->head = packet;
        model->due_ns[index] = packet->due_ns;
        if (packet->due_ns < model_due_ns(model))
            model->earliest = index;
    }
    state->tail = packet;
    if (state->waiting_packets++ == 0)
        state->waiting = packet;
    return ACCEPTED;
}

int64_t model_due_ns(const struct model *model) {
    return model->due_ns[model->earliest];
}

struct packet *model_take(struct model *model, int64_t now_ns) {
    struct state *state = &model->states[model->earliest];
    struct packet *packet = state->head;
    if (!packet || packet->due_ns > now_ns)
        return NULL;
    if (state->waiting == packet)
        stop_waiting(state);
    state->head = packet->next;
    model->due_ns[model->earliest] = state->head ? state->head->due_ns : NEVER;

    int64_t earliest_ns = NEVER;
    for (size_t index = 0; index < ALL_STATES; index++) {
        if (model->due_ns[index] < earliest_ns) {
            earliest_ns = model->due_ns[index];
            model->earliest = index;
        }
    }
    return packet;
}
