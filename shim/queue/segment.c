/* One pass over the operations keeps a vector clock for each stream. A clock's values are stamps:
 * 0 is none, then comes the slot's entry, and then the nodes in the program's order. */
#include "shim/queue/segment.h"

#include <sys/param.h>

enum {
    ENTRY_STAMP = 1,
    FIRST_NODE_STAMP,
};

struct scan {
    struct segment_space *space;
    unsigned blocking;
    unsigned origin;

    /* A bit for each slot. */
    unsigned forked; /* with the origin */
    unsigned unjoined;
    unsigned ended; /* by a live record */

    uint32_t nodes;
    uint32_t last_wait; /* for any dead record so far */
    struct vector_clock clocks[STREAM_SLOTS];

    bool lists_edges;
    uint32_t edge_count;
    struct vector_clock linked[STREAM_SLOTS]; /* what each slot's latest node already follows */
};

static bool has_no_stream(const struct op *op)
{
    return op->kind == OP_DESTROY_EVENT || op_is_void(op);
}

static void add_edges(struct scan *scan, unsigned slot, uint16_t to)
{
    FOR_EACH_SLOT (other, scan->forked) {
        unsigned stamp = scan->clocks[slot].latest[other];

        if (stamp == 0 || (other != slot && stamp == scan->linked[slot].latest[other]))
            continue;

        unsigned from = stamp == ENTRY_STAMP ? FIRST_ENTRY + other : stamp - FIRST_NODE_STAMP;

        scan->space->edges[scan->edge_count++] = (struct edge){(uint16_t)from, to};
    }
    scan->linked[slot] = scan->clocks[slot];
}

static void take_node(struct scan *scan, unsigned slot)
{
    if (scan->lists_edges)
        add_edges(scan, slot, (uint16_t)scan->nodes);
    scan->clocks[slot].latest[slot] = (uint16_t)(FIRST_NODE_STAMP + scan->nodes++);
}

static void take_record(struct scan *scan, const struct op *op, uint32_t index)
{
    if (op->event.distance > 0)
        scan->space->records[index] = scan->clocks[op->slot];
    if (op->event.is_live)
        scan->ended |= 1U << op->slot;
    else
        scan->last_wait = MAX(scan->last_wait, index + op->event.distance);
}

static void take_wait(struct scan *scan, unsigned slot, const struct vector_clock *record)
{
    struct vector_clock *clock = &scan->clocks[slot];

    if (!(scan->forked >> slot & 1))
        clock->latest[slot] = ENTRY_STAMP;
    scan->forked |= 1U << slot;
    FOR_EACH_SLOT (other, scan->forked) {
        clock->latest[other] = MAX(clock->latest[other], record->latest[other]);
        if (slot == scan->origin && clock->latest[other] == scan->clocks[other].latest[other])
            scan->unjoined &= ~(1U << other);
    }
}

/* The graph keeps order with the legacy stream only as far as its origin does. */
static bool may_fork(const struct scan *scan, unsigned slot)
{
    return !(scan->blocking >> slot & 1) || (scan->blocking >> scan->origin & 1);
}

/* Whether it follows from what the scan has seen, and from nothing else. */
static bool belongs(const struct scan *scan, const struct op *op, uint32_t index)
{
    if (op->kind == OP_WAIT)
        return op->event.distance > 0 && op->event.distance <= index && may_fork(scan, op->slot);
    return scan->forked >> op->slot & 1;
}

/* The first stream to appear is the origin, and its records before any work are simply made. */
static uint32_t take_lead(struct scan *scan, const struct op *const *ops, uint32_t count)
{
    uint32_t index = 0;

    while (index < count && has_no_stream(ops[index]))
        index++;
    scan->origin = index < count ? ops[index]->slot : 0;
    scan->forked = 1U << scan->origin;
    while (index < count && (has_no_stream(ops[index]) ||
                             (ops[index]->kind == OP_RECORD && ops[index]->slot == scan->origin)))
        scan->space->records[index++] = (struct vector_clock){0};
    return index;
}

/* A node or a wait. Returns whether a graph could end with it. */
static bool take_work(struct scan *scan, const struct op *op, uint32_t index)
{
    if (op->kind == OP_WAIT)
        take_wait(scan, op->slot, &scan->space->records[index - op->event.distance]);
    else
        take_node(scan, op->slot);
    if (op->slot != scan->origin)
        scan->unjoined |= 1U << op->slot;
    return !scan->unjoined && scan->last_wait <= index && scan->nodes > 0;
}

static struct segment run(struct scan *scan, const struct op *const *ops, uint32_t count)
{
    struct segment found = {.lead = take_lead(scan, ops, count)};

    found.origin = scan->origin;
    for (uint32_t index = found.lead; index < count; index++) {
        const struct op *op = ops[index];

        if (has_no_stream(op))
            continue;
        if (!belongs(scan, op, index))
            return found;
        if (op->kind == OP_RECORD) {
            take_record(scan, op, index);
        } else if (scan->ended >> op->slot & 1) {
            found.may_grow = true;
            return found;
        } else if (take_work(scan, op, index)) {
            found.count = index + 1 - found.lead;
            found.sides = scan->forked & ~(1U << scan->origin);
        }
    }
    found.may_grow = scan->unjoined != 0;
    return found;
}

struct segment segment_find(const struct op *const *ops, uint32_t count, unsigned blocking,
                            struct segment_space *space)
{
    struct segment found = run(&(struct scan){.space = space, .blocking = blocking}, ops, count);

    if (found.lead + found.count == 0)
        found.lead = 1;
    return found;
}

struct branches segment_branches(const struct op *const *ops, const struct segment *segment,
                                 struct segment_space *space)
{
    struct scan scan = {.space = space, .lists_edges = true};

    run(&scan, ops, segment->lead + segment->count);
    FOR_EACH_SLOT (slot, segment->sides)
        add_edges(&scan, slot, (uint16_t)(FIRST_EXIT + slot));
    return (struct branches){
        .sides = segment->sides, .edge_count = scan.edge_count, .edges = space->edges};
}

static uint32_t count_nodes(const struct op *const *ops, uint32_t count)
{
    uint32_t nodes = 0;

    for (uint32_t i = 0; i < count; i++)
        nodes += !op_concerns_event(ops[i]);
    return nodes;
}

uint32_t segment_choose_cut(const struct op *const *ops, uint32_t count, unsigned blocking,
                            uint32_t most_nodes, uint32_t *nodes_left, struct segment_space *space)
{
    *nodes_left = count_nodes(ops, count);
    for (uint32_t cut = 0; cut < count;) {
        struct segment next = segment_find(ops + cut, count - cut, blocking, space);
        uint32_t taken = next.lead + next.count;

        /* With no graph yet, even the record that begins a fork is left. */
        if (next.may_grow && next.count == 0 && *nodes_left <= most_nodes)
            return cut;
        *nodes_left -= count_nodes(ops + cut, taken);
        cut += taken;
        if (next.may_grow && *nodes_left <= most_nodes)
            return cut;
    }
    return count;
}
