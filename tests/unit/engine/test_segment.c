/* Random batches are sent as replay.c would send them, in a model of streams and events. Each node
 * must come to follow exactly what it would have followed one by one: no less, and no more. */
#include <criterion/criterion.h>

#include "shim/queue/segment.h"
#include "util/hash.h"

enum {
    MOST_OPS = 48,
    SLOTS = 4,
    EVENTS = 5,
    BATCHES = 200000,
};

/* A bit for each node by its index in the batch, and then for earlier work. */
typedef uint64_t work_set;
#define EARLIER_ON(slot) ((work_set)1 << (MOST_OPS + (slot)))
#define EARLIER_RECORD(event) ((work_set)1 << (MOST_OPS + SLOTS + (event)))

struct world {
    work_set streams[SLOTS];
    work_set events[EVENTS];
    work_set nodes[MOST_OPS]; /* what each follows */
};

static struct segment_space space;
static unsigned char storage[MOST_OPS][sizeof(struct op)] __attribute__((aligned(8)));
static const struct op *ops[MOST_OPS];
static uint32_t count;
static int latest_records[EVENTS];

static struct op *op_at(uint32_t index)
{
    return (struct op *)storage[index];
}

static void begin_batch(void)
{
    count = 0;
    memset(latest_records, -1, sizeof latest_records);
}

/* As events.c does. */
static void add(enum op_kind kind, unsigned slot, unsigned event)
{
    struct op *record = latest_records[event] < 0 ? NULL : op_at((uint32_t)latest_records[event]);
    struct op *op = op_at(count);

    if (kind == OP_WAIT && record && record->slot == slot)
        return;
    *op = (struct op){.kind = (uint8_t)kind, .slot = (uint8_t)slot};
    op->event = (struct event_op){(CUevent)(uintptr_t)event, 0, kind == OP_RECORD};
    if (kind == OP_WAIT && record)
        record->event.distance = op->event.distance = count - (uint32_t)latest_records[event];
    if (kind == OP_RECORD && record)
        record->event.is_live = false;
    if (kind == OP_RECORD)
        latest_records[event] = (int)count;
    ops[count++] = op;
}

static void add_follow(unsigned slot, unsigned leader, unsigned event)
{
    add(OP_RECORD, leader, event);
    add(OP_WAIT, slot, event);
}

static void add_layer(void)
{
    add(OP_KERNEL, 0, 0);
    add_follow(1, 0, 0);
    add(OP_KERNEL, 1, 0);
    add(OP_KERNEL, 0, 0);
    add_follow(0, 1, 1);
}

static uint32_t draw(uint32_t limit)
{
    static uint64_t draws;

    return (uint32_t)((hash_mix(hash_mix(1, ++draws), 1) >> 32) * limit >> 32);
}

/* Mostly forks from slot 0 and joins to it, since pure chance would seldom close one. */
static void invent_batch(void)
{
    uint32_t length = 1 + draw(MOST_OPS - 4);
    uint32_t slots = 1 + draw(SLOTS);
    uint32_t events = 1 + draw(EVENTS);

    for (begin_batch(); count < length;) {
        unsigned slot = draw(slots);
        uint32_t choice = draw(12);

        if (choice < 2) {
            add_follow(slot, 0, draw(events));
            add(OP_KERNEL, slot, 0);
        } else if (choice < 6) {
            add_follow(0, slot, draw(events));
        } else if (choice < 10) {
            add(OP_KERNEL, choice < 9 ? 0 : slot, 0);
        } else {
            add(choice == 10 ? OP_RECORD : OP_WAIT, slot, draw(events));
        }
    }
}

static struct world new_world(void)
{
    struct world world = {0};

    for (unsigned slot = 0; slot < SLOTS; slot++)
        world.streams[slot] = EARLIER_ON(slot);
    for (unsigned event = 0; event < EVENTS; event++)
        world.events[event] = EARLIER_RECORD(event);
    return world;
}

static void send(struct world *world, uint32_t index)
{
    const struct op *op = ops[index];
    work_set *stream = &world->streams[op->slot];

    if (op->kind == OP_RECORD) {
        world->events[(uintptr_t)op->event.handle] = *stream;
    } else if (op->kind == OP_WAIT) {
        *stream |= world->events[(uintptr_t)op->event.handle];
    } else {
        world->nodes[index] = *stream;
        *stream |= (work_set)1 << index;
    }
}

static void launch_graph(struct world *world, uint32_t first, const struct segment *segment)
{
    struct branches branches = segment_branches(ops + first - segment->lead, segment, &space);
    work_set start = world->streams[segment->origin];
    work_set exits[SLOTS] = {0};
    uint32_t indices[MOST_OPS];
    uint32_t nodes = 0;

    for (uint32_t i = first; i < first + segment->count; i++) {
        if (ops[i]->kind == OP_KERNEL) {
            indices[nodes++] = i;
            world->nodes[i] = start;
        }
    }
    for (const struct edge *edge = branches.edges; edge < branches.edges + branches.edge_count;
         edge++) {
        work_set from = edge->from >= FIRST_ENTRY ? start | world->streams[edge->from - FIRST_ENTRY]
                                                  : world->nodes[indices[edge->from]] |
                                                        (work_set)1 << indices[edge->from];

        *(edge->to >= FIRST_EXIT ? &exits[edge->to - FIRST_EXIT]
                                 : &world->nodes[indices[edge->to]]) |= from;
    }
    for (uint32_t i = 0; i < nodes; i++)
        world->streams[segment->origin] |= world->nodes[indices[i]] | (work_set)1 << indices[i];
    FOR_EACH_SLOT (slot, segment->sides) {
        world->streams[slot] |= exits[slot];
        world->streams[segment->origin] |= exits[slot];
    }
}

/* Returns how many graphs had branches. */
static uint32_t send_in_segments(struct world *world, uint32_t next, uint32_t end)
{
    uint32_t branched = 0;

    while (next < end) {
        struct segment segment = segment_find(ops + next, end - next, 0, &space);

        for (uint32_t left = segment.lead; left > 0; left--, next++)
            if (!op_is_void(ops[next]))
                send(world, next);
        if (segment.count > 0)
            launch_graph(world, next, &segment);
        for (uint32_t left = segment.count; left > 0; left--, next++)
            if (ops[next]->kind == OP_RECORD && ops[next]->event.is_live)
                send(world, next);
        branched += segment.sides != 0;
    }
    return branched;
}

Test(segment, graphs_keep_the_order_of_the_calls_and_add_none)
{
    uint32_t branched = 0;

    for (uint32_t batch = 0; batch < BATCHES; batch++) {
        struct world expected = new_world();
        struct world actual = new_world();

        invent_batch();
        for (uint32_t i = 0; i < count; i++)
            send(&expected, i);

        /* The guard and the batcher may cut anywhere. */
        uint32_t cut = draw(2) ? draw(count) : count;

        branched += send_in_segments(&actual, 0, cut);
        branched += send_in_segments(&actual, cut, count);
        if (memcmp(&expected, &actual, sizeof actual) != 0)
            cr_assert_fail("batch %u differs", batch);
    }
    cr_assert_gt(branched, BATCHES / 10);
}

Test(segment, joined_layers_make_one_graph_but_for_the_last_whose_fork_is_live)
{
    begin_batch();
    for (int i = 0; i < 5; i++)
        add_layer();

    struct segment first = segment_find(ops, count, 0, &space);
    struct segment last = segment_find(ops + first.count, count - first.count, 0, &space);

    cr_assert(first.lead == 0 && first.count == count - 6 && first.sides == 2 && first.may_grow);
    cr_assert(last.lead == 1 && last.count == 5 && last.sides == 2 && !last.may_grow);
}

Test(segment, a_blocking_side_needs_a_blocking_origin)
{
    begin_batch();
    add_layer();
    add_layer();
    cr_assert_eq(segment_find(ops, count, 2, &space).sides, 0);
    cr_assert_eq(segment_find(ops, count, 3, &space).sides, 2);
    cr_assert_eq(segment_find(ops, count, 1, &space).sides, 2);
}

Test(segment, a_cut_leaves_an_open_fork_to_the_next_batch_unless_it_is_long)
{
    uint32_t left;

    begin_batch();
    add(OP_KERNEL, 0, 0);
    add_follow(1, 0, 0);
    for (int i = 0; i < 3; i++)
        add(OP_KERNEL, 1, 0);
    cr_assert(segment_choose_cut(ops, count, 0, 3, &left, &space) == 1 && left == 3);
    cr_assert(segment_choose_cut(ops, count, 0, 2, &left, &space) == count && left == 0);
}
