#include "shim/engine/pace.h"

#include "shim/engine/baton.h"
#include "shim/engine/queue.h"
#include "shim/report/knobs.h"

enum {
    /* An autotuner times a kernel or two. Sent at once, they are timed as they are without us. */
    FORWARDED_AFTER_TIMER = 2,

    /* Threads that get in each other's way more than once in this many operations are left alone
     * for a while. */
    COLLISION_COST = 32,
    COLLISION_LIMIT = 8 * COLLISION_COST,
    FORWARDED_AFTER_COLLISIONS = 4096,

    /* Batching rests when little in a window has been seen before, each time for longer. */
    WINDOW = 4096,
    FAMILIAR_ENOUGH = WINDOW / 8,
    LONGEST_REST = 64 * WINDOW,
    /* Between flushes any closer, a hand-over to the submitter costs more than it saves. */
    WORTH_A_HAND_OVER = 8,
};

static struct {
    struct plan plan;
    uint64_t position; /* operations since the last sync */
    uint32_t forced_left;
    enum reason forced_reason;
    uint32_t collisions;
    enum reason batch_reason; /* of the open batch */
    struct cutter cutter;
    struct strategy strategy;
} pace;

/* Set by the engine and counted down by the callers. A lost update only changes a rest's length. */
static _Atomic uint32_t rest_left;
static _Atomic enum way rest_way;

void pace_start(bool has_thread)
{
    pace.plan.way = knobs.mode == MODE_DIRECT && has_thread ? WAY_THREAD : WAY_GRAPHS;
    pace.cutter.min_length = knobs.min_nodes;
    pace.cutter.max_length = knobs.max_nodes;
    pace.strategy.clock_ns = clock_ns;
    pace.strategy.has_thread = has_thread;
    pace.strategy.min_graph_length = knobs.min_nodes;
}

static enum way planned_way(uint64_t identity, enum reason *reason)
{
    if (pace.position == 0)
        pace.plan = strategy_begin(&pace.strategy, identity);
    else if (pace.position == 2 * (uint64_t)SHORT_STRETCH && pace.plan.by_measurement)
        pace.plan = (struct plan){.way = WAY_GRAPHS};

    uint32_t resting = atomic_load_explicit(&rest_left, memory_order_relaxed);

    if (resting > 0 && !pace.plan.by_measurement) {
        atomic_store_explicit(&rest_left, resting - 1, memory_order_relaxed);
        *reason = REASON_NO_REPEAT;
        return atomic_load_explicit(&rest_way, memory_order_relaxed);
    }
    if (pace.plan.way == WAY_FORWARD || pace.plan.way == WAY_THREAD)
        *reason = pace.plan.cuts.expected < knobs.min_nodes && pace.plan.cuts.expected > 0
                      ? REASON_SHORT
                      : REASON_SLOWER;
    return pace.plan.way;
}

enum way pace_next(uint64_t identity, enum reason *reason)
{
    *reason = knobs.mode == MODE_DIRECT ? REASON_MODE : REASON_NONE;

    enum way way = knobs.mode == MODE_AUTO ? planned_way(identity, reason) : pace.plan.way;

    pace.position++;
    if (pace.forced_left > 0) {
        pace.forced_left--;
        *reason = pace.forced_reason;
        return WAY_FORWARD;
    }
    if (*reason != pace.batch_reason)
        pace_cut();
    pace.batch_reason = *reason;
    pace.collisions -= pace.collisions > 0;
    return way;
}

void pace_add(uint32_t identity)
{
    if (cutter_add(&pace.cutter, identity, pace.position - 1, &pace.plan.cuts) ||
        queue_head() - queue.ready > BATCH_MAX_BYTES)
        pace_cut();
    else if (pace.cutter.interrupted)
        queue_close_batch(REASON_DEADLINE);
}

void pace_cut(void)
{
    queue_close_batch(pace.cutter.interrupted ? REASON_DEADLINE : pace.batch_reason);
    cutter_restart(&pace.cutter);
}

void pace_expire(void)
{
    if (pace.batch_reason != REASON_NONE) {
        pace_cut();
    } else if (queue.open) {
        cutter_note_pause(&pace.cutter);
        queue_close_batch(REASON_DEADLINE);
    }
}

void pace_end_stretch(void)
{
    if (knobs.mode == MODE_AUTO && pace.position > 0)
        strategy_end(&pace.strategy, pace.position);
    pace.position = 0;
}

static void force_forwarding(uint32_t ops, enum reason reason)
{
    if (ops > pace.forced_left) {
        pace.forced_left = ops;
        pace.forced_reason = reason;
    }
}

void pace_note_timer(void)
{
    if (knobs.mode == MODE_AUTO)
        force_forwarding(FORWARDED_AFTER_TIMER, REASON_TIMED);
}

void pace_note_collision(void)
{
    pace.collisions += COLLISION_COST;
    if (pace.collisions > COLLISION_LIMIT) {
        pace.collisions = 0;
        force_forwarding(FORWARDED_AFTER_COLLISIONS, REASON_THREADS);
    }
}

void pace_note_batch(const struct batch *batch, bool is_familiar)
{
    static struct {
        _Alignas(CACHE_LINE) uint32_t ops;
        uint32_t familiar_ops;
        uint32_t batches;
        uint32_t late_ops; /* the program was already further on when they had been sent */
        uint32_t last_rest;
    } window;
    uint32_t ops = batch->count;
    bool is_late =
        atomic_load_explicit(&queue.posted, memory_order_relaxed) > batch->end || baton_waiters > 0;

    window.ops += ops;
    window.familiar_ops += is_familiar ? ops : 0;
    window.late_ops += is_late ? ops : 0;
    window.batches++;
    if (window.ops < WINDOW)
        return;
    if (window.familiar_ops >= FAMILIAR_ENOUGH) {
        window.last_rest = 0;
    } else {
        /* A program that outruns the driver only comes to wait for the submitter instead. */
        bool hands_over =
            window.ops >= WORTH_A_HAND_OVER * window.batches && window.late_ops < window.ops / 2;

        if (window.last_rest < LONGEST_REST)
            window.last_rest = window.last_rest ? 2 * window.last_rest : WINDOW;
        rest_way = pace.strategy.has_thread && hands_over ? WAY_THREAD : WAY_FORWARD;
        rest_left = window.last_rest;
    }
    window.ops = window.familiar_ops = window.late_ops = window.batches = 0;
}
