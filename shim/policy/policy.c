#include "shim/policy/policy.h"

#include "shim/policy/backoff.h"
#include "shim/policy/samples.h"
#include "shim/queue/queue.h"
#include "shim/report/knobs.h"

enum {
    /* An autotuner times a kernel or two. Sent at once, they are timed as they are without us. */
    FORWARDED_AFTER_TIMER = 2,

    /* Threads that get in each other's way more than once in this many operations are left alone
     * for a while. */
    COLLISION_COST = 32,
    COLLISION_LIMIT = 8 * COLLISION_COST,
    FORWARDED_AFTER_COLLISIONS = 4096,

    /* For so many stretches after a change of thread, threads count as taking turns. */
    STRETCHES_IN_TURNS = 16,

    /* Generic batches differ only in length, so this also bounds the number of their graphs. */
    LONGEST_GENERIC_BATCH = 32,
};

static struct {
    struct plan plan;
    uint64_t position; /* operations since the last sync */
    uint32_t forced_left;
    enum reason forced_reason;
    uint32_t collisions;
    uint32_t in_turns_left;
    enum reason batch_reason; /* of the open batch */
    bool batch_is_generic;
    atomic_bool has_news;
    struct laps laps;
    struct batcher batcher;
    struct strategy strategy;
} pace;

void policy_start(bool has_thread)
{
    pace.plan.way = knobs.mode == MODE_DIRECT && has_thread ? SUBMIT_THREAD : SUBMIT_GRAPHS;
    pace.batcher.min_length = knobs.min_nodes;
    pace.batcher.max_length = knobs.max_nodes;
    pace.strategy.clock_ns = clock_ns;
    pace.strategy.has_thread = has_thread;
    pace.strategy.min_graph_length = knobs.min_nodes;
    laps_start(&pace.laps, clock_ns, has_thread);
}

SLOW_PATH static void begin_stretch(uint64_t identity)
{
    pace.plan = strategy_begin(&pace.strategy, identity);
    pace.in_turns_left -= pace.in_turns_left > 0;
}

/* Its plan is for graphs, which may not suit what its batches turn out to be. */
static enum submit_mode way_in_long_stretch(enum reason *reason, bool *is_generic)
{
    enum submit_mode way;

    if (backoff_take(&way)) {
        *is_generic = way == SUBMIT_GRAPHS;
        *reason = REASON_NO_REPEAT;
    } else {
        way = laps_next(&pace.laps);
        *reason = REASON_SHORT;
    }
    if (way != SUBMIT_FORWARD && way != SUBMIT_THREAD)
        *reason = REASON_NONE;
    return way == SUBMIT_GRAPHS ? pace.plan.way : way;
}

static enum submit_mode planned_way(uint64_t identity, enum reason *reason, bool *is_generic)
{
    if (pace.position == 0)
        begin_stretch(identity);
    else if (pace.position == pace.plan.outgrown_at)
        pace.plan = (struct plan){.way = SUBMIT_GRAPHS};

    if (!pace.plan.is_short)
        return way_in_long_stretch(reason, is_generic);
    if (pace.plan.way == SUBMIT_FORWARD || pace.plan.way == SUBMIT_THREAD)
        *reason = pace.plan.cuts.expected < knobs.min_nodes && pace.plan.cuts.expected > 0
                      ? REASON_SHORT
                      : REASON_SLOWER;
    return pace.plan.way;
}

enum submit_mode policy_next(uint64_t identity, enum reason *reason)
{
    *reason = knobs.mode == MODE_DIRECT ? REASON_MODE : REASON_NONE;

    bool is_generic = false;
    enum submit_mode way =
        knobs.mode == MODE_AUTO ? planned_way(identity, reason, &is_generic) : pace.plan.way;

    pace.position++;
    atomic_store_explicit(&pace.has_news, true, memory_order_relaxed);
    if (pace.forced_left > 0) {
        pace.forced_left--;
        *reason = pace.forced_reason;
        return SUBMIT_FORWARD;
    }
    if (*reason != pace.batch_reason || is_generic != pace.batch_is_generic) {
        policy_cut();
        pace.batch_reason = *reason;
        pace.batch_is_generic = is_generic;
    }
    pace.collisions -= pace.collisions > 0;
    return way;
}

void policy_add(uint32_t identity)
{
    if (batcher_add(&pace.batcher, identity, pace.position - 1, &pace.plan.cuts) ||
        queue_head() - queue.ready > BATCH_MAX_BYTES ||
        (pace.batch_is_generic && pace.batcher.length >= LONGEST_GENERIC_BATCH &&
         pace.batcher.length >= knobs.min_nodes))
        policy_cut();
    else if (pace.batcher.interrupted)
        queue_close_batch(REASON_DEADLINE, pace.batch_is_generic);
}

/* Under a hypervisor, a spinning core slows threads that wake each other, as forward and backward
 * passes do, by more than it saves them. */
static bool is_worth_polling(enum submit_mode way)
{
    if (knobs.thread != THREAD_AUTO)
        return knobs.thread == THREAD_ON;
    return way == SUBMIT_THREAD || pace.plan.is_brief ||
           (pace.plan.is_prompt && !pace.in_turns_left);
}

enum sender policy_sender(enum submit_mode way)
{
    if (!pace.strategy.has_thread || way == SUBMIT_OWN_GRAPHS || way == SUBMIT_ONE_GRAPH)
        return SENDER_CALLER;
    if (is_worth_polling(way))
        return SENDER_POLLING_THREAD;
    /* A batch is cut short at the ends of a stretch, where the GPU may be waiting for it. */
    return way == SUBMIT_GRAPHS && pace.batcher.limit < knobs.max_nodes ? SENDER_WOKEN_THREAD
                                                                        : SENDER_NAPPING_THREAD;
}

void policy_cut(void)
{
    queue_close_batch(pace.batcher.interrupted ? REASON_DEADLINE : pace.batch_reason,
                      pace.batch_is_generic);
    batcher_restart(&pace.batcher);
}

void policy_note_flush(void)
{
    atomic_store_explicit(&pace.has_news, false, memory_order_relaxed);
    laps_note_flush(&pace.laps);
    policy_cut();
}

bool policy_has_news(void)
{
    return atomic_load_explicit(&pace.has_news, memory_order_relaxed);
}

void policy_note_other_thread(void)
{
    pace.in_turns_left = STRETCHES_IN_TURNS;
    policy_cut();
}

void policy_expire(void)
{
    if (pace.batch_reason != REASON_NONE) {
        policy_cut();
    } else if (queue.open) {
        batcher_note_pause(&pace.batcher);
        queue_close_batch(REASON_DEADLINE, pace.batch_is_generic);
    }
}

void policy_end_stretch(void)
{
    if (knobs.mode == MODE_AUTO && pace.position > 0)
        strategy_end(&pace.strategy, pace.position);
    pace.position = 0;
    laps_note_sync(&pace.laps);
}

static void force_forwarding(uint32_t ops, enum reason reason)
{
    if (ops > pace.forced_left) {
        pace.forced_left = ops;
        pace.forced_reason = reason;
    }
}

void policy_note_timer(void)
{
    if (knobs.mode == MODE_AUTO)
        force_forwarding(FORWARDED_AFTER_TIMER, REASON_TIMED);
}

void policy_note_collision(void)
{
    pace.collisions += COLLISION_COST;
    if (pace.collisions > COLLISION_LIMIT) {
        pace.collisions = 0;
        force_forwarding(FORWARDED_AFTER_COLLISIONS, REASON_THREADS);
    }
}
