/* A step is what gets repeated: one operation, or one exchange between two sides. */
#ifndef PQTLS_STEP_H
#define PQTLS_STEP_H

#include "span.h"

#include <stddef.h>

enum { MAX_STEPS = 16, MAX_SIDES = 2, CLIENT = 0, SERVER = 1 };

struct sample {
    struct cost cost;
    long made_bytes;
};

struct side {
    const char *name;
    struct sample *samples;
    long stack_bytes;
    long heap_bytes;
};

struct step {
    /* Does the work once, with a span for each side, and checks its result. */
    void (*call)(const struct step *step, struct span spans[]);
    long message_bytes; /* 0 if it takes none. */
    struct side sides[MAX_SIDES];
    bool steady;  /* If a call is slow, it takes about as long as any other. */
    long last_ns; /* Of the last call's quicker side. */
    long calls;
    long samples;
    long total_ns;
    long loops;
    char *readings; /* The meter's, as JSON. */
};

/* A step's first call fills the libraries' caches, so that its second shows the memory. One that
 * need not begin at the first is told where to. */
enum call { WARM_UP, PROBE, SAMPLE };

/* step.c */
struct step *step_new(void (*call)(const struct step *, struct span[]), const char *name,
                      const char *other_side, long message_bytes, enum call first);
void step_sample(struct step *step);
/* Calls `round`, which samples each of `steps` at least once, for the job's budget. */
void steps_repeat(void (*round)(void), struct step *const steps[], size_t count);
void steps_print(void);

/* loop.c: once the timing is over, each step that was added is repeated for the meter or the
 * profiler, if the job has one. */
void loop_add(struct step *step);
void loops_run(void);

/* liboqs.c */
void extensions_find(void);
void extensions_print(void);

/* The kinds of job. Each may print members of the result's JSON object, with a comma after. */
void measure_operations(void);
void measure_handshake(void);
void measure_suite(void);
void measure_idle(void);

#endif
