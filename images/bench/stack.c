/* The job runs on a stack of our own. To find a call's peak, the free part is painted before it,
 * and searched after it for the deepest word that has changed. */
#include "job.h"
#include "span.h"

#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    GUARD_BYTES = 256 << 20, /* Address space only. No frame is large enough to step over it. */
    MARGIN_BYTES = 4096,     /* A call that gets this near the end may have wanted more. */
    OWN_FRAME_BYTES = 128,   /* The painter's, and so the least that a call can be found to use. */
};
static const uint64_t PAINT = 0xa5c3e1875b3d1f79;
static const char SATURATED[] = "pqtls-bench: the stack is saturated, so its peak is unknown\n";

static char *guard;
static uint64_t *bottom;

static void saturated(void) {
    _exit(write(STDERR_FILENO, SATURATED, sizeof SATURATED - 1) > 0 ? 1 : 2);
}

/* The handler serves once, so any other fault comes again and ends the program as usual. */
static void on_fault([[maybe_unused]] int number, siginfo_t *fault,
                     [[maybe_unused]] void *context) {
    if ((uintptr_t)fault->si_addr - (uintptr_t)guard < GUARD_BYTES) {
        saturated();
    }
}

__attribute__((no_sanitize("address"), noinline)) static uint64_t *deepest(void) {
    volatile uint64_t *word = bottom;
    while (*word == PAINT) {
        word++;
    }
    return (uint64_t *)word;
}

__attribute__((no_sanitize("address"), noinline)) const char *stack_paint(void) {
    const char *top = __builtin_dwarf_cfa();
    /* Word by word: a call of memset would have its frame painted over. */
    for (volatile uint64_t *word = deepest(); (const char *)word < top - OWN_FRAME_BYTES; word++) {
        *word = PAINT;
    }
    return top;
}

long stack_used(const char *top) {
    const char *reached = (const char *)deepest();
    if (reached < (const char *)bottom + MARGIN_BYTES) {
        saturated();
    }
    return top - reached;
}

static void *worker(void *work) {
    static char spare[1 << 16];
    stack_t ours = {.ss_sp = spare, .ss_size = sizeof spare};
    stack_t before;
    struct sigaction action = {.sa_sigaction = on_fault,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND};
    sigset_t none;
    require(sigaltstack(&ours, &before) == 0 && sigaction(SIGSEGV, &action, NULL) == 0 &&
                sigemptyset(&none) == 0 && pthread_sigmask(SIG_SETMASK, &none, NULL) == 0,
            "cannot guard the stack");
    (*(void (**)(void))work)();
    require(sigaltstack(&before, NULL) == 0, "cannot guard the stack");
    return NULL;
}

void stack_run(void (*work)(void)) {
    size_t bytes = (size_t)job.stack_bytes;
    guard = mmap(NULL, GUARD_BYTES + bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(guard != MAP_FAILED, "cannot map the stack");
    bottom = (uint64_t *)(guard + GUARD_BYTES);
    /* The profiler's signal must go to the worker. */
    sigset_t alarm;
    pthread_attr_t attributes;
    pthread_t thread;
    require(mprotect(bottom, bytes, PROT_READ | PROT_WRITE) == 0 && sigemptyset(&alarm) == 0 &&
                sigaddset(&alarm, SIGALRM) == 0 && pthread_sigmask(SIG_BLOCK, &alarm, NULL) == 0 &&
                pthread_attr_init(&attributes) == 0 &&
                pthread_attr_setstack(&attributes, bottom, bytes) == 0 &&
                pthread_create(&thread, &attributes, worker, (void *)&work) == 0 &&
                pthread_join(thread, NULL) == 0 && pthread_attr_destroy(&attributes) == 0,
            "cannot start the worker");
}
