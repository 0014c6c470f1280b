/* What some calls have cost: time, counts and, if asked, memory. */
#ifndef PQTLS_SPAN_H
#define PQTLS_SPAN_H

#include <stdbool.h>
#include <time.h>

enum { UNKNOWN = -1 };

struct cost {
    long ns;
    long cycles;
    long instructions;
};

struct heap {
    long live_bytes;
    long peak_bytes;
};

struct span {
    bool probed; /* For memory. That empties the caches, so a quick call's time is then void. */
    struct cost cost;
    long stack_bytes;
    struct heap heap;
    long made_bytes; /* The size of what the calls made or sent. Their caller fills it in. */
};

long clock_ns(clockid_t clock);

/* span.c. The cost of measuring itself is found once, and taken off every call. */
void span_calibrate(void);
bool span_add(struct span *span, bool (*function)(void *), void *argument);

/* counters.c: this thread's cycles and instructions in user space. */
struct counts {
    long members;
    long enabled_ns;
    long running_ns;
    long cycles;
    long instructions;
};
int counters_open(void); /* Returns 0 or an errno value. */
void counters_close(void);
bool counters_read(struct counts *counts);

/* stack.c. `stack_paint` returns where the frame of its caller's next callee will begin. */
void stack_run(void (*work)(void));
const char *stack_paint(void);
long stack_used(const char *top);

/* heap.c. NULL ends the watch. */
void heap_watch(struct heap *heap);

#endif
