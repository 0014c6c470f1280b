#include "plan.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const long MAX_COUNT = 10000;
static const long MAX_BODY_BYTES = 1L << 30;
static const long MAX_US = 30L * 24 * 3600 * 1000 * 1000;

bool parse_number(const char *text, long low, long high, long *value) {
    char *end = NULL;
    errno = 0;
    *value = strtol(text, &end, 10);
    if (errno != 0 || end == text || *end != '\0' || *value < low || *value > high) {
        warnx("'%s' is not a number from %ld to %ld", text, low, high);
        return false;
    }
    return true;
}

static bool parse_option(struct batch *batch, char *value) {
    const struct {
        const char *name;
        const char **text;
        long *number, high;
    } options[] = {
        {"suite", &batch->suite, NULL, 0},
        {"identity", &batch->identity, NULL, 0},
        {"client_sigalg", &batch->client_sigalg, NULL, 0},
        {"path", &batch->path, NULL, 0},
        {"cell", NULL, &batch->cell, MAX_COUNT},
        {"resumed", NULL, &batch->resumed, 1},
        {"early_data", NULL, &batch->early_data, 1},
        {"compressed", NULL, &batch->compressed, 1},
        {"reply", NULL, &batch->reply, REPLY_NONE},
        {"body_bytes", NULL, &batch->body_bytes, MAX_BODY_BYTES},
    };
    const char *name = strsep(&value, "=");
    for (size_t i = 0; value && i < sizeof options / sizeof *options; i++) {
        if (strcmp(name, options[i].name) != 0) {
            continue;
        }
        if (options[i].number) {
            return parse_number(value, 0, options[i].high, options[i].number);
        }
        *options[i].text = value;
        return true;
    }
    return false;
}

static bool parse_batch(struct batch *batch) {
    const char **texts[] = {&batch->group, &batch->sigalg, &batch->root, &batch->host_name};
    const struct {
        long *value, low, high;
    } numbers[] = {
        {&batch->port, 1, 65535},      {&batch->warmups, 0, MAX_COUNT},
        {&batch->count, 1, MAX_COUNT}, {&batch->min_count, 0, MAX_COUNT},
        {&batch->limit_us, 0, MAX_US}, {&batch->lanes, 1, MAX_LANES},
        {&batch->gap_us, 0, MAX_US},   {&batch->timeout_us, 1, MAX_US},
        {&batch->lossy, 0, 1},
    };
    char *rest = batch->line;
    rest[strcspn(rest, "\n")] = '\0';
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        *texts[i] = strsep(&rest, "\t");
    }
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        const char *field = strsep(&rest, "\t");
        if (!field || !parse_number(field, numbers[i].low, numbers[i].high, numbers[i].value)) {
            return false;
        }
    }
    batch->cell = batch->port;
    while (rest) {
        if (!parse_option(batch, strsep(&rest, "\t"))) {
            return false;
        }
    }
    return true;
}

bool plan_read(FILE *file, struct plan *plan) {
    for (;;) {
        char *line = NULL;
        size_t size = 0;
        if (getline(&line, &size, file) < 0) {
            free(line);
            return ferror(file) == 0;
        }
        struct batch *grown = reallocarray(plan->batches, plan->length + 1, sizeof *grown);
        if (!grown) {
            free(line);
            warnx("out of memory");
            return false;
        }
        plan->batches = grown;
        struct batch *batch = &grown[plan->length++];
        *batch = (struct batch){.line = line, .path = "/"};
        if (!parse_batch(batch)) {
            warnx("line %zu of the plan is not a batch", plan->length);
            return false;
        }
    }
}

void plan_free(struct plan *plan) {
    for (size_t i = 0; i < plan->length; i++) {
        free(plan->batches[i].line);
    }
    free(plan->batches);
}
