#include "turn.h"
#include "../client/threads.h"
#include "../meter/core_times.h"

#include <err.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <openssl/rand.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum { EVENTS = 64, LEAD_US = 3000, MAX_THREADS = 256 };

struct worker {
    struct load_turn *turn;
    pthread_t thread;
    int cpu;
    long start_us;
    long next;   /* Its next arrival. The workers take them in rotation. */
    long end_us; /* When it gives up. */
    int epoll, timer;
    long timer_us;
    LIST_HEAD(, conversation) waiting;
    long cpu_us;
};

static void check(bool done, const char *what) {
    if (!done) {
        err(1, "cannot %s", what);
    }
}

/* A Poisson process with exactly `count` arrivals, so that the rate is the one that was asked for:
 * exponential gaps, scaled to fill the span. */
static void schedule(struct load_turn *turn) {
    double sum = 0;
    for (int pass = 0; pass < 2; pass++) {
        unsigned short state[] = {0x330e, (unsigned short)turn->seed,
                                  (unsigned short)(turn->seed >> 16)};
        double scale = pass ? (double)turn->span_us / sum : 0;
        sum = 0;
        for (long i = 0; i < turn->count; i++) {
            sum -= log1p(-erand48(state));
            turn->arrivals[i] = (struct arrival){(long)(sum * scale), -1, -1, -1, GIVEN_UP};
        }
        sum -= log1p(-erand48(state));
    }
}

static void finish(struct worker *worker, struct conversation *own) {
    struct load_turn *turn = worker->turn;
    if (own->role == HELD) { /* Its socket stays open. */
        (void)epoll_ctl(worker->epoll, EPOLL_CTL_DEL, own->connection.socket, NULL);
    }
    conversation_close(own);
    /* Only load explains a refusal, and connections in series are none. */
    enum fate fate = own->arrival->fate;
    bool faulty = fate == FAULT || (turn->in_series && (fate == REFUSED || fate == NO_SOCKET));
    if (faulty || own->role == SAMPLE || own->role == FIRST) {
        must(pthread_mutex_lock(&turn->lock));
        *(faulty ? &turn->fault : &turn->sample) = own->attempt;
        must(pthread_mutex_unlock(&turn->lock));
    }
    if (faulty && turn->in_series) {
        turn->count = worker->next;
    }
    free(own);
}

/* On the monotonic clock, or LONG_MAX if none is to come yet. */
static long next_due_us(struct worker *worker, long time_us) {
    struct load_turn *turn = worker->turn;
    if (worker->next >= turn->count || (turn->in_series && !LIST_EMPTY(&worker->waiting))) {
        return LONG_MAX;
    }
    if (turn->in_series) {
        turn->arrivals[worker->next].due_us = time_us - worker->start_us;
        if (worker->next + 1 >= FEWEST_IN_SERIES && time_us - worker->start_us >= turn->span_us) {
            turn->count = worker->next + 1;
        }
        worker->end_us = time_us + turn->patience_us;
    }
    return worker->start_us + turn->arrivals[worker->next].due_us;
}

/* The sample comes last, so that its verifying holds up no other arrival. */
static void start(struct worker *worker, long due_us) {
    struct load_turn *turn = worker->turn;
    struct conversation *own = calloc(1, sizeof *own);
    check(own, "hold another connection");
    own->target = turn->target;
    own->role = turn->role == QUICK && worker->next == turn->count - 1 ? SAMPLE : turn->role;
    own->arrival = &turn->arrivals[worker->next];
    own->due_us = due_us;
    worker->next += turn->threads;
    if (!conversation_open(own)) {
        finish(worker, own);
        return;
    }
    struct epoll_event event = {.events = EPOLLIN | EPOLLOUT | EPOLLET, .data.ptr = own};
    check(epoll_ctl(worker->epoll, EPOLL_CTL_ADD, own->connection.socket, &event) == 0,
          "watch a connection");
    LIST_INSERT_HEAD(&worker->waiting, own, others);
}

/* Serves what is ready, or else waits until something is or `until_us` has come. Returns whether
 * more may be ready. */
static bool serve(struct worker *worker, long until_us, long time_us) {
    if (until_us > time_us && until_us != worker->timer_us) {
        struct itimerspec when = {.it_value = timespec_of(until_us)};
        check(timerfd_settime(worker->timer, TFD_TIMER_ABSTIME, &when, NULL) == 0, "set the timer");
        worker->timer_us = until_us;
    }
    struct epoll_event events[EVENTS];
    int count = epoll_wait(worker->epoll, events, EVENTS, until_us > time_us ? -1 : 0);
    check(count >= 0 || errno == EINTR, "wait");
    for (const struct epoll_event *event = events; event < events + count; event++) {
        struct conversation *own = event->data.ptr;
        if (event->data.ptr == worker) {
            _exit(0); /* Standard input has closed. The kernel resets every connection. */
        }
        if (own && event->events & (own->awaited | EPOLLERR | EPOLLHUP) &&
            !conversation_go_on(own)) {
            LIST_REMOVE(own, others);
            finish(worker, own);
        }
    }
    return count == EVENTS;
}

static void equip(struct worker *worker) {
    cpu_set_t own = {0};
    CPU_SET(worker->cpu, &own);
    check(sched_setaffinity(0, sizeof own, &own) == 0, "keep to a core");
    worker->epoll = epoll_create1(0);
    worker->timer = timerfd_create(CLOCK_MONOTONIC, 0);
    struct epoll_event tick = {.events = EPOLLIN | EPOLLET};
    struct epoll_event hang_up = {.data.ptr = worker};
    unsigned char byte = 0; /* A thread's first random byte is slow. */
    check(worker->epoll >= 0 && worker->timer >= 0 && RAND_bytes(&byte, 1) == 1 &&
              epoll_ctl(worker->epoll, EPOLL_CTL_ADD, worker->timer, &tick) == 0 &&
              epoll_ctl(worker->epoll, EPOLL_CTL_ADD, STDIN_FILENO, &hang_up) == 0,
          "watch a timer and standard input, which must be a pipe");
}

/* Connections under way go before new ones. So all that a busy generator owes is in `late_us`,
 * where it cannot pass for the server's queue. */
static void *work(void *argument) {
    struct worker *worker = argument;
    equip(worker);
    long cpu_before_us = clock_us(CLOCK_THREAD_CPUTIME_ID);
    bool more_ready = false;
    while (worker->next < worker->turn->count || !LIST_EMPTY(&worker->waiting)) {
        long time_us = now_us();
        long due_us = next_due_us(worker, time_us);
        if (time_us >= worker->end_us) {
            break;
        }
        if (due_us <= time_us && !more_ready) {
            start(worker, due_us);
            time_us = now_us();
            due_us = next_due_us(worker, time_us);
        }
        if (due_us != LONG_MAX || !LIST_EMPTY(&worker->waiting)) {
            more_ready = serve(worker, due_us < worker->end_us ? due_us : worker->end_us, time_us);
        }
    }
    for (struct conversation *own = LIST_FIRST(&worker->waiting), *next = NULL; own; own = next) {
        next = LIST_NEXT(own, others);
        finish(worker, own);
    }
    worker->cpu_us = clock_us(CLOCK_THREAD_CPUTIME_ID) - cpu_before_us;
    (void)close(worker->timer);
    (void)close(worker->epoll);
    return NULL;
}

void load_turn_take(struct load_turn *turn) {
    static struct worker workers[MAX_THREADS];
    cpu_set_t cpus;
    turn->arrivals = calloc((size_t)turn->count, sizeof *turn->arrivals);
    check(turn->arrivals && sched_getaffinity(0, sizeof cpus, &cpus) == 0, "plan the turn");
    schedule(turn);
    turn->stolen_us = -core_times().stolen_us;
    turn->threads = turn->in_series ? 1 : CPU_COUNT(&cpus);
    turn->threads = turn->threads < MAX_THREADS ? turn->threads : MAX_THREADS;
    long lead_us = turn->in_series ? 0 : LEAD_US; /* For the threads to get ready. */
    long start_us = now_us() + lead_us;
    turn->start_us = clock_us(CLOCK_REALTIME) + lead_us;
    int cpu = -1;
    for (long i = 0; i < turn->threads; i++) {
        do {
            cpu++;
        } while (!CPU_ISSET(cpu, &cpus));
        workers[i] = (struct worker){.turn = turn,
                                     .cpu = cpu,
                                     .start_us = start_us,
                                     .next = i,
                                     .end_us = start_us + turn->span_us + turn->patience_us};
        check(start_thread(&workers[i].thread, work, &workers[i]), "take the turn");
    }
    for (long i = 0; i < turn->threads; i++) {
        must(pthread_join(workers[i].thread, NULL));
        turn->cpu_us += workers[i].cpu_us;
    }
    turn->stolen_us += core_times().stolen_us;
    turn->made = turn->in_series ? workers[0].next : turn->count;
}
