#include "model.h"
#include "random.h"
#include "seed.h"

#include <netinet/ip.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <string.h>

static int64_t later(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static struct chance fresh_chance(const struct direction *way, uint64_t random) {
    return (struct chance){random, way->loss_first, derive(random, 0), NEVER};
}

static void find_earliest(struct model *model) {
    int64_t earliest_ns = NEVER;
    for (size_t index = 0; index < ALL_STATES; index += model->shared ? LINK_STATES : 1) {
        if (model->due_ns[index] < earliest_ns) {
            earliest_ns = model->due_ns[index];
            model->earliest = index;
        }
    }
}

void model_reset(struct model *model, const struct direction directions[DIRECTIONS], uint64_t seed,
                 const bool kept[LINK_STATES]) {
    for (size_t index = 0; index < ALL_STATES; index++) {
        uint64_t random = draw(&seed); // Even for a kept state, so that no other depends on that.
        if (kept[index % LINK_STATES])
            continue;
        struct state *state = &model->states[index];
        while (state->head) {
            struct packet *packet = state->head;
            state->head = packet->next;
            free(packet);
        }
        const struct direction *way = &directions[index / LINK_STATES];
        *state = (struct state){.way = *way, .others = fresh_chance(way, random)};
        model->due_ns[index] = NEVER;
    }
    find_earliest(model);
}

// The client's port, or 0 if the packet shows none.
static int port_of(const uint8_t *bytes, size_t size, size_t direction) {
    struct iphdr ip;
    if (size < sizeof ip)
        return 0;
    memcpy(&ip, bytes, sizeof ip);
    // TCP and UDP both begin with the source port and the destination port.
    size_t low_byte = (size_t)ip.ihl * 4 + (direction == UP ? 1 : 3);
    bool has_ports = (ip.protocol == IPPROTO_TCP || ip.protocol == IPPROTO_UDP) &&
                     (ntohs(ip.frag_off) & IP_OFFMASK) == 0 && low_byte < size;
    return has_ports ? bytes[low_byte - 1] << 8 | bytes[low_byte] : 0;
}

int model_classify(const uint8_t *bytes, size_t size, uint32_t client) {
    struct iphdr ip;
    if (size < sizeof ip)
        return -1;
    memcpy(&ip, bytes, sizeof ip);
    if (ip.version != 4)
        return -1;
    int direction = ip.saddr == client ? UP : DOWN;
    return direction * LINK_STATES + port_of(bytes, size, direction) % LINK_STATES;
}

bool model_seed(struct model *model, const uint8_t *bytes, size_t size) {
    struct iphdr ip;
    struct seed_note note;
    if (size != sizeof ip + sizeof(struct udphdr) + sizeof note)
        return false;
    memcpy(&ip, bytes, sizeof ip);
    memcpy(&note, bytes + size - sizeof note, sizeof note);
    if (ip.protocol != IPPROTO_UDP || note.mark != SEED_MARK)
        return false;
    uint64_t stream = draw(&note.seed); // Neighbouring attempts have neighbouring seeds.
    for (size_t way = 0; way < DIRECTIONS; way++) {
        struct state *state = &model->states[way * LINK_STATES + note.client_port % LINK_STATES];
        state->seeded_port = (uint16_t)note.client_port;
        state->seeded = fresh_chance(&state->way, draw(&stream));
    }
    return true;
}

static void stop_waiting(struct state *state) {
    state->waiting = state->waiting->next;
    state->waiting_packets--;
}

// Whether a packet that is due at `due_ns` meets an outage. Outages happen at the client's end of
// the link, where its radio is, so a packet on its way up meets them before its delay.
static bool meets_outage(const struct model *model, size_t index, const struct chance *timeline,
                         int connection, int64_t due_ns) {
    const struct direction *up = &model->states[index % LINK_STATES].way;
    const struct direction *way = &model->states[index].way;
    bool together =
        way->outages.share == up->outages.share && way->outages.mean_ns == up->outages.mean_ns;
    uint64_t seed = derive(timeline->outage_seed, 2 * (uint64_t)connection + !together);
    int64_t at_ns = due_ns - (way == up ? way->delay_ns : 0);
    return outage_at(way->outages, seed, at_ns - timeline->first_ns);
}

enum fate model_offer(struct model *model, size_t index, const uint8_t *bytes, size_t size,
                      int64_t now_ns) {
    index -= model->shared ? index % LINK_STATES : 0;
    struct state *state = &model->states[index];
    const struct direction *way = &state->way;

    int port = port_of(bytes, size, index / LINK_STATES);
    bool seeded = state->seeded_port && state->seeded_port == port;
    struct chance *chance = seeded ? &state->seeded : &state->others;
    struct state *up = &model->states[index % LINK_STATES];
    struct chance *timeline = seeded ? &up->seeded : &up->others;
    if (timeline->first_ns == NEVER)
        timeline->first_ns = now_ns;

    bool lost = draw_share(&chance->random) < chance->loss_next;
    chance->loss_next = lost ? way->loss_after_lost : way->loss_after_kept;
    if (lost)
        return LOST;

    int64_t jitter_ns = (int64_t)((2 * draw_share(&chance->random) - 1) * (double)way->jitter_ns);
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
    // Connections that bring no seed get outages of their own by their ports.
    int connection = seeded || model->shared ? 0 : port;
    packet->lost = meets_outage(model, index, timeline, connection, packet->due_ns);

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
    return packet->lost ? LOST : ACCEPTED;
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
    find_earliest(model);
    return packet;
}
