#include "step.h"
#include "job.h"

#include <stdio.h>

enum {
    /* Cold caches cost a call this long under a hundredth, so a warm-up or a probe may count. */
    SLOW_NS = 50 * NS_PER_MS,
    /* Where no memory is probed, one warm-up is enough for a call this long. */
    LONG_NS = NS_PER_MS,
};

static struct step steps[MAX_STEPS];
static size_t step_count;

struct step *step_new(void (*call)(const struct step *, struct span[]), const char *name,
                      const char *other_side, long message_bytes, enum call first) {
    require(step_count < MAX_STEPS && job.max_samples > 0, "no room for samples");
    struct step *step = &steps[step_count++];
    *step = (struct step){.call = call, .message_bytes = message_bytes, .calls = first};
    const char *names[MAX_SIDES] = {name, other_side};
    for (size_t i = 0; i < MAX_SIDES && names[i]; i++) {
        struct sample *samples = allocate(job.max_samples * sizeof *samples);
        step->sides[i] = (struct side){names[i], samples, UNKNOWN, UNKNOWN};
    }
    return step;
}

/* Where times vary, as in the search for an RSA key, keeping a call because it was slow would
 * raise the median. So the call before it decides. */
static bool is_sample(struct step *step, const struct span spans[]) {
    long ns = spans[0].cost.ns;
    ns = step->sides[1].name && spans[1].cost.ns < ns ? spans[1].cost.ns : ns;
    long enough_ns = job.again && step->calls == PROBE ? LONG_NS : SLOW_NS;
    bool counts = step->calls > PROBE || (step->steady ? ns : step->last_ns) >= enough_ns;
    step->last_ns = ns;
    return counts;
}

/* Past the last sample that there is room for, calls are still made, because they check others. */
void step_sample(struct step *step) {
    for (bool counts = false; !counts; step->calls++) {
        bool probed = step->calls == PROBE && !job.again;
        struct span spans[MAX_SIDES] = {{.probed = probed}, {.probed = probed}};
        step->call(step, spans);
        counts = is_sample(step, spans);
        bool kept = counts && step->samples < job.max_samples;
        for (size_t i = 0; i < MAX_SIDES && step->sides[i].name; i++) {
            struct side *side = &step->sides[i];
            if (probed) {
                side->stack_bytes = spans[i].stack_bytes;
                side->heap_bytes = spans[i].heap.peak_bytes;
            }
            if (kept) {
                side->samples[step->samples] = (struct sample){spans[i].cost, spans[i].made_bytes};
            }
        }
        step->samples += kept;
        step->total_ns += counts ? spans[0].cost.ns + spans[1].cost.ns : 0;
    }
}

/* Waiting for a core does not use the budget up, or one call that waited would be a whole turn. */
void steps_repeat(void (*round)(void), struct step *const own[], size_t count) {
    long start_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    long allowed_ns = job.budget_ms * NS_PER_MS;
    for (long rounds = 1;; rounds++) {
        round();
        long fewest = job.max_samples;
        long spent_ns = 0;
        bool probed = true;
        for (size_t i = 0; i < count; i++) {
            fewest = own[i]->samples < fewest ? own[i]->samples : fewest;
            spent_ns += own[i]->total_ns;
            probed = probed && (job.again || own[i]->calls > PROBE);
        }
        if (spent_ns + (spent_ns / rounds) > allowed_ns) {
            long cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
            spent_ns = cpu_ns < spent_ns ? cpu_ns : spent_ns;
        }
        if (probed && (fewest == job.max_samples || spent_ns + (spent_ns / rounds) > allowed_ns)) {
            return;
        }
    }
}

static void print_column(const char *name, const struct side *side, long count, size_t offset) {
    (void)printf(",\"%s\":[", name);
    for (long i = 0; i < count; i++) {
        (void)printf("%s%ld", i ? "," : "", *(const long *)((char *)&side->samples[i] + offset));
    }
    (void)printf("]");
}

static void print_side(const struct side *side, long count) {
    (void)printf("{\"name\":\"%s\",\"stack_bytes\":%ld,\"heap_bytes\":%ld", side->name,
                 side->stack_bytes, side->heap_bytes);
    print_column("ns", side, count, offsetof(struct sample, cost.ns));
    print_column("cycles", side, count, offsetof(struct sample, cost.cycles));
    print_column("instructions", side, count, offsetof(struct sample, cost.instructions));
    print_column("made_bytes", side, count, offsetof(struct sample, made_bytes));
    (void)printf("}");
}

void steps_print(void) {
    (void)printf("\"steps\":[");
    for (const struct step *step = steps; step < steps + step_count; step++) {
        (void)printf("%s{\"message_bytes\":%ld,\"loops\":%ld,\"readings\":[%s],\"sides\":[",
                     step > steps ? "," : "", step->message_bytes, step->loops,
                     step->readings ? step->readings : "");
        for (size_t i = 0; i < MAX_SIDES && step->sides[i].name; i++) {
            (void)printf("%s", i ? "," : "");
            print_side(&step->sides[i], step->samples);
        }
        (void)printf("]}");
    }
    (void)printf("]");
}
