// model_test CASE: checks the link's model on a made-up clock. Built with ASan and UBSan.
#include "../../../images/link/model.h"
#include "../../../images/link/seed.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))
#define MS INT64_C(1000000)

static struct model model;

static void set(struct direction way, uint64_t seed) {
    model_reset(&model, (struct direction[]){way, way}, seed, (bool[LINK_STATES]){0});
}

static enum fate offer(size_t index, size_t size, int64_t now_ns, uint32_t number) {
    static uint8_t bytes[9000];
    memcpy(bytes, &number, sizeof number);
    return model_offer(&model, index, bytes, size, now_ns);
}

// Takes the next packet when it is due, and not a nanosecond sooner.
static int64_t take(uint32_t *number) {
    int64_t due_ns = model_due_ns(&model);
    CHECK(model_take(&model, due_ns - 1) == NULL);
    struct packet *packet = model_take(&model, due_ns);
    CHECK(packet != NULL);
    memcpy(number, packet->bytes, sizeof *number);
    free(packet);
    return due_ns;
}

static void rate(void) {
    uint32_t number;
    set((struct direction){.delay_ns = 50 * MS, .rate_bit = 1e6, .queue_packets = 2}, 1);
    for (uint32_t i = 0; i < 5; i++) // One is sent, and two wait.
        CHECK(offer(0, 1500, 0, i) == (i < 3 ? ACCEPTED : QUEUE_FULL));
    CHECK(offer(0, 500, 12 * MS, 5) == ACCEPTED); // The first has just made room.
    CHECK(offer(1, 125, 12 * MS, 6) == ACCEPTED);
    const int64_t expected[][2] = {{0, 62}, {6, 63}, {1, 74}, {2, 86}, {5, 90}};
    for (size_t i = 0; i < 5; i++)
        CHECK(take(&number) == expected[i][1] * MS && number == expected[i][0]);
    CHECK(model_due_ns(&model) == NEVER);
}

// Random traffic, against a plain list of when each packet starts and ends.
static void traffic(void) {
    enum { PACKETS = 6000 };
    static struct {
        size_t index;
        int64_t start_ns, end_ns;
    } list[PACKETS];
    unsigned short stream[3] = {1, 2, 3};
    for (int64_t room = 0; room < 12; room += 3) {
        set((struct direction){.delay_ns = 7 * MS, .rate_bit = 8e6, .queue_packets = room}, 1);
        uint32_t count = 0, taken = 0, number;
        int64_t now_ns = 0;
        for (int i = 0; i < PACKETS; i++) {
            now_ns += nrand48(stream) % (MS / 3);
            for (; model_due_ns(&model) <= now_ns; taken++) {
                int64_t due_ns = take(&number);
                CHECK(due_ns == list[number].end_ns);
            }
            size_t index = nrand48(stream) % 4 * 85, size = 40 + nrand48(stream) % 1460;
            int64_t ready_ns = now_ns + 7 * MS, start_ns = ready_ns, waiting = 0;
            for (uint32_t j = 0; j < count; j++) {
                waiting += list[j].index == index && list[j].start_ns > ready_ns;
                if (list[j].index == index && list[j].end_ns > start_ns)
                    start_ns = list[j].end_ns;
            }
            bool fits = start_ns == ready_ns || waiting < room;
            CHECK(offer(index, size, now_ns, count) == (fits ? ACCEPTED : QUEUE_FULL));
            list[count].index = index;
            list[count].start_ns = start_ns;
            list[count].end_ns = start_ns + (int64_t)size * 1000;
            count += fits;
        }
        for (uint32_t j = 0; j < count; j++)
            taken -= list[j].end_ns <= now_ns;
        CHECK(taken == 0 && count < PACKETS); // The next reset must free what is left.
    }
}

static void jitter(void) {
    enum { PACKETS = 40000 };
    uint32_t number;
    int quarters[4] = {0};
    set((struct direction){.delay_ns = 30 * MS, .jitter_ns = 20 * MS}, 2);
    for (uint32_t i = 0; i < PACKETS; i++) {
        CHECK(offer(i % ALL_STATES, 40, 100 * MS * i, i) == ACCEPTED);
        int64_t delay_ns = take(&number) - 100 * MS * i;
        CHECK(delay_ns >= 10 * MS && delay_ns < 50 * MS);
        quarters[delay_ns / (10 * MS) - 1]++;
    }
    for (int i = 0; i < 4; i++) // The standard deviation is 87.
        CHECK(abs(quarters[i] - PACKETS / 4) < 350);
    set((struct direction){.delay_ns = 30 * MS, .jitter_ns = 20 * MS}, 3);
    for (uint32_t i = 0; i < PACKETS; i++)
        CHECK(offer(5, 40, i * MS / 10, i) == ACCEPTED);
    for (uint32_t i = 0; i < PACKETS; i++) {
        take(&number);
        CHECK(number == i);
    }
}

// 20 % in bursts of 4: every place in a fresh state's first packets must show the long-run share.
static void bursts(void) {
    enum { SEEDS = 50, PLACES = 8 };
    double lost[PLACES] = {0}, after_loss = 0, lost_again = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        set((struct direction){.loss_first = .2, .loss_after_kept = .0625, .loss_after_lost = .75},
            seed);
        for (size_t index = 0; index < ALL_STATES; index++) {
            bool before = false;
            for (int place = 0; place < PLACES; place++) {
                bool now = offer(index, 40, 0, 0) == LOST;
                lost[place] += now;
                after_loss += before;
                lost_again += before && now;
                before = now;
            }
        }
    }
    for (int place = 0; place < PLACES; place++) // The standard deviation is 0.0018.
        CHECK(fabs(lost[place] / SEEDS / ALL_STATES - 0.2) < 0.007);
    CHECK(fabs(after_loss / (after_loss - lost_again) - 4) < 0.1);
}

static void classify(void) {
    // TCP from 10.0.0.1, port 10,245 (20 * 512 + 5), to 10.0.0.2, port 4,433 (8 * 512 + 337).
    uint8_t bytes[] = {0x45, 0, 0, 24, 0,  0, 0x40, 0, 64,   6, 0,    0,
                       10,   0, 0, 1,  10, 0, 0,    2, 0x28, 5, 0x11, 0x51};
    uint32_t first, second;
    memcpy(&first, bytes + 12, 4);
    memcpy(&second, bytes + 16, 4);
    CHECK(model_classify(bytes, sizeof bytes, first) == 5);
    CHECK(model_classify(bytes, sizeof bytes, second) == LINK_STATES + 337);
    for (int start = 0; start < 256; start++) {
        for (size_t size = 1; size <= sizeof bytes; size++) {
            bytes[0] = start;
            uint8_t *exact = malloc(size); // So that ASan sees a read past the end.
            CHECK(exact != NULL);
            memcpy(exact, bytes, size);
            int index = model_classify(exact, size, second);
            free(exact);
            CHECK(start >> 4 == 4 && size >= 20 ? index / LINK_STATES == DOWN : index == -1);
        }
    }
}

// Which of a connection's first 64 packets are lost, with those of an older one in between.
static uint64_t losses(uint16_t port, uint64_t seed, int strays) {
    uint8_t bytes[28 + sizeof(struct seed_note)] = {0x45, [9] = 17};
    struct seed_note note = {SEED_MARK, port, seed};
    memcpy(bytes + 28, &note, sizeof note);
    CHECK(!model_seed(&model, bytes, sizeof bytes - 1) && model_seed(&model, bytes, sizeof bytes));
    bytes[9] = 6;
    CHECK(!model_seed(&model, bytes, sizeof bytes));
    uint64_t lost = 0;
    for (int i = 0; i < 64 * (1 + strays); i++) {
        bool own = i % (1 + strays) == 0;
        bytes[20] = (port >> 8) - !own * (LINK_STATES >> 8);
        bytes[21] = port & 0xff;
        enum fate fate = model_offer(&model, port % LINK_STATES, bytes, sizeof bytes, 0);
        lost = own ? lost << 1 | (fate == LOST) : lost;
    }
    return lost;
}

static void seeds(void) {
    const struct direction way = {.loss_first = .2, .loss_after_kept = .2, .loss_after_lost = .2};
    int lost = 0;
    for (uint64_t seed = 1; seed <= 1000; seed++) {
        set(way, seed);
        uint64_t pattern = losses(10240, seed, 0);
        set(way, 0);
        CHECK(losses(20001, seed, 2) == pattern && losses(20001, seed + 1, 0) != pattern);
        lost += __builtin_popcountll(pattern);
    }
    CHECK(abs(lost - 12800) < 400); // The standard deviation is 101.
}

static const struct direction HANDOVERS = {.outages = {.05, 50 * MS}, .queue_packets = 1000};

static void seed_port(uint16_t port, uint64_t seed) {
    uint8_t bytes[28 + sizeof(struct seed_note)] = {0x45, [9] = 17};
    memcpy(bytes + 28, &(struct seed_note){SEED_MARK, port, seed}, sizeof(struct seed_note));
    CHECK(model_seed(&model, bytes, sizeof bytes));
}

// Whether a TCP packet of this connection is lost.
static bool lose(uint16_t port, size_t way, int64_t now_ns) {
    uint8_t bytes[40] = {0x45, [9] = 6};
    bytes[20 + 2 * way] = port >> 8;
    bytes[21 + 2 * way] = port & 0xff;
    size_t index = way * LINK_STATES + port % LINK_STATES;
    return model_offer(&model, index, bytes, sizeof bytes, now_ns) == LOST;
}

// A SYN is lost 5 % of the time, and so is its retry a second later. A packet 10 ms behind it is
// lost with 0.05 + 0.95 * exp(-10 / 47.5) = 82 %. The next connection on its state is unrelated.
static void retries(void) {
    enum { ATTEMPTS = 40000 };
    for (int seeded = 0; seeded < 2; seeded++) {
        double first = 0, soon = 0, retry = 0, next = 0;
        for (uint64_t seed = 1; seed <= ATTEMPTS; seed++) {
            if (seed % LINK_STATES == 1)
                set(HANDOVERS, seed);
            uint16_t port = 10240 + seed % LINK_STATES;
            if (seeded)
                seed_port(port, seed);
            if (!lose(port, UP, 0))
                continue;
            first++;
            next += lose(port + LINK_STATES, UP, 0);
            soon += lose(port, UP, 10 * MS);
            retry += lose(port, UP, 1000 * MS);
        }
        // The standard deviations are 0.0011, 0.0049 and 0.0086.
        CHECK(fabs(first / ATTEMPTS - .05) < .004);
        CHECK(fabs(retry / first - .05) < .018 && fabs(next / first - .05) < .018);
        CHECK(fabs(soon / first - .82) < .03);
    }
}

// Watches one link every quarter of a millisecond, on both sides of time 0.
static void outages(void) {
    enum { STEPS = 2000000, STEP_NS = MS / 4 };
    double out = 0, count = 0, long_ones = 0;
    int length = 0;
    for (int64_t step = -STEPS / 2; step < STEPS / 2; step++) {
        bool now = outage_at((struct outages){.3, 50 * MS}, 7, step * STEP_NS);
        length = now ? length + 1 : 0;
        out += now;
        count += length == 1;
        long_ones += length == 400;
    }
    // There are 3,000 outages, of which exp(-2) last 100 ms. The deviations: 0.0054, 0.9 and 0.006.
    CHECK(fabs(out / STEPS - .3) < .02);
    CHECK(fabs(out / count / 4 - 50) < 3.5);
    CHECK(fabs(long_ones / count - .135) < .023);
    CHECK(outage_at((struct outages){1 - 1e-15, MS}, 7, INT64_MAX / 2));
}

// A seed fixes the outages from the first packet on, whatever the port, the clock and the traffic.
// The client sees both directions fail at once, unless they were asked to differ.
static void handovers(void) {
    enum { STEPS = 4000 };
    static bool out[STEPS];
    struct direction way = {.delay_ns = 100 * MS, .outages = {.3, 50 * MS}};
    set(way, 1);
    seed_port(10240, 9);
    for (int step = 0; step < STEPS; step++)
        out[step] = lose(10240, UP, 10 * MS * step);
    for (int differs = 0; differs < 2; differs++) {
        struct direction ways[] = {way, way};
        ways[DOWN].outages.mean_ns += differs;
        model_reset(&model, ways, 2, (bool[LINK_STATES]){0});
        seed_port(20001, 9);
        int unlike = 0;
        for (int step = 0; step + 10 < STEPS; step += 3) {
            int64_t now_ns = 12345 * MS + 10 * MS * step;
            CHECK(lose(20001, UP, now_ns) == out[step]);
            unlike += lose(20001, DOWN, now_ns) != out[step + 10];
        }
        CHECK(differs ? unlike > 400 : unlike == 0); // By chance, 42 % of 1,330 differ.
    }
    // On a slow link an outage takes only a part of a flight. Its 50 packets take 100 ms each.
    way = HANDOVERS;
    way.rate_bit = 3200;
    set(way, 3);
    int lost = 0, hit = 0;
    for (uint16_t port = 1; port <= (uint16_t)LINK_STATES; port++) {
        int before = lost;
        for (int i = 0; i < 50; i++)
            lost += lose(port, DOWN, 0);
        hit += lost > before;
    }
    CHECK(abs(lost - 1280) < 150 && hit > 420); // The standard deviation is 39; 90 % are hit.
}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"rate", rate},       {"traffic", traffic},   {"jitter", jitter},
                 {"bursts", bursts},   {"classify", classify}, {"seeds", seeds},
                 {"retries", retries}, {"outages", outages},   {"handovers", handovers}};
    for (size_t i = 0; argc == 2 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            set((struct direction){0}, 0);
            return 0;
        }
    }
    errx(2, "no such case");
}
