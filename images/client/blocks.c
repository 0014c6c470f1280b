#include "blocks.h"
#include "../meter/clock.h"

#include <err.h>
#include <string.h>

static long place_of(const struct blocks *blocks, long age) {
    return (blocks->oldest + age) % MAX_OPEN_BLOCKS;
}

static bool owns(const struct open_block *open, long port) {
    return (port - open->first_port + PORTS) % PORTS < open->ports;
}

struct open_block *blocks_current(struct blocks *blocks) {
    struct open_block *newest =
        blocks->count ? &blocks->ring[place_of(blocks, blocks->count - 1)] : NULL;
    return newest && !newest->ended ? newest : NULL;
}

bool blocks_have_room(const struct blocks *blocks) {
    long ports = 0;
    for (long age = 0; age < blocks->count; age++) {
        ports += blocks->ring[place_of(blocks, age)].ports;
    }
    /* No port may come round again while its block is open. A last turn goes past the limit. */
    return blocks->count < MAX_OPEN_BLOCKS && ports + BLOCK_PORTS + (BLOCK_PORTS / 2) <= PORTS;
}

struct open_block *blocks_begin(struct blocks *blocks, long (*own_cpu_us)(void)) {
    struct open_block *open = blocks_current(blocks);
    if (open) {
        return open;
    }
    if (!blocks_have_room(blocks)) {
        warnx("too many blocks are open");
        return NULL;
    }
    long place = place_of(blocks, blocks->count);
    open = &blocks->ring[place];
    memset(open, 0, sizeof *open);
    open->first_port = blocks->next_port;
    if (!block_open(&open->block, (int)place, &blocks->capture, own_cpu_us)) {
        return NULL;
    }
    blocks->count++;
    return open;
}

static bool is_over(const struct blocks *blocks, const struct open_block *open) {
    for (const struct flow *flow = blocks->flows; flow < blocks->flows + LINK_STATES; flow++) {
        if (flow->port && owns(open, flow->port)) {
            return false;
        }
    }
    return open->ended;
}

long blocks_close(struct blocks *blocks) {
    long closed = 0;
    bool all = true;
    (void)blocks_busy_states(blocks, false);
    for (long age = 0; age < blocks->count; age++) {
        struct open_block *open = &blocks->ring[place_of(blocks, age)];
        if (open->block.record && is_over(blocks, open) && !block_close(&open->block)) {
            return -1;
        }
        all &= !open->block.record;
        closed += all;
    }
    if (all) { /* The interface may go away before the next block. */
        capture_off(&blocks->capture);
    }
    return closed;
}

bool blocks_report(struct blocks *blocks) {
    struct block *block = &blocks->ring[blocks->oldest].block;
    if (!blocks->count || block->record) {
        warnx("no block is closed");
        return false;
    }
    blocks->oldest = place_of(blocks, 1);
    blocks->count--;
    return block_report(block);
}

struct flow *blocks_take_port(struct blocks *blocks, struct open_block *open) {
    long port = 0;
    do {
        port = blocks->next_port;
        open->ports++;
        blocks->next_port = FIRST_PORT + ((port + 1 - FIRST_PORT) % PORTS);
    } while (blocks->flows[port % LINK_STATES].port || blocks->barred[port % LINK_STATES]);
    struct flow *flow = &blocks->flows[port % LINK_STATES];
    *flow = (struct flow){.port = port, .running = true};
    return flow;
}

struct packets *blocks_sort(struct blocks *blocks, const unsigned char *frame, size_t size,
                            long at_us) {
    struct heard heard = {.at_us = at_us};
    bool known = flow_parse(frame, size, blocks->capture.link_type, blocks->server,
                            &blocks->watched, &heard);
    struct flow *flow = &blocks->flows[heard.client_port % LINK_STATES];
    if (known && flow->port == heard.client_port) {
        flow_hear(flow, &heard);
    }
    for (long age = blocks->count - 1; age >= 0; age--) {
        struct open_block *open = &blocks->ring[place_of(blocks, age)];
        if (open->block.record && (!known || owns(open, heard.client_port))) {
            return &open->block.packets;
        }
    }
    return NULL;
}

long blocks_busy_states(struct blocks *blocks, bool or_barred) {
    long busy = 0, time_us = now_us();
    capture_drain(&blocks->capture);
    for (long state = 0; state < LINK_STATES; state++) {
        bool free = flow_retire(&blocks->flows[state], time_us);
        busy += !free || (or_barred && blocks->barred[state]);
    }
    return busy;
}
