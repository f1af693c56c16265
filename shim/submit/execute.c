#include "shim/submit/execute.h"

#include "shim/graph/cache.h"
#include "shim/policy/backoff.h"
#include "shim/queue/queue.h"
#include "shim/report/kept_out.h"
#include "shim/report/knobs.h"
#include "shim/report/nvtx.h"
#include "shim/state/driver.h"
#include "shim/submit/builder.h"
#include "shim/submit/send.h"
#include "shim/submit/submit_lock.h"

enum {
    STALL_NS = 50 * NS_PER_MS
};

static _Thread_local volatile bool is_waiting;

static bool replay(struct graph *graph, const struct batch *batch)
{
    uint32_t patched;

    nvtx_push("replay");

    bool has_run = graph_replay(graph, batch, &patched);

    nvtx_pop();
    if (!has_run) {
        cache_retire_refused(graph);
        return false;
    }
    stats_count_replayed(batch->launches);
    stats_add(COUNTER_GRAPH_LAUNCHES, 1);
    stats_add(COUNTER_PATCHED, patched);
    OBSERVE(replayed, batch->launches, graph->id, patched);
    cache_note_replay(graph, batch, patched);
    return true;
}

/* Returns why the batch must go one by one, or REASON_NONE if it has run. */
static enum reason run_as_graph(const struct batch *batch, bool may_wait, bool *is_familiar)
{
    if (builder_is_disabled() || send_has_stopped())
        return REASON_DISABLED;
    if (batch->count < knobs.min_nodes)
        return REASON_SHORT;

    struct graph *graph = cache_find(batch);
    enum reason reason = graph ? REASON_NONE : cache_note_miss(batch, is_familiar);

    if (cache_has_drafts() && builder_run_before(batch, may_wait))
        graph = cache_find(batch);
    if (!graph)
        return reason;
    *is_familiar = replay(graph, batch);
    return *is_familiar ? REASON_NONE : REASON_REFUSED;
}

/* A batch that was meant for a graph, whether or not it gets one. */
static void run_candidate(const struct batch *batch, bool may_wait)
{
    bool is_familiar = false;
    enum reason reason =
        batch->reason == REASON_NONE ? run_as_graph(batch, may_wait, &is_familiar) : batch->reason;

    if (reason != REASON_NONE)
        send_batch(batch, reason);
    backoff_note_batch(batch, is_familiar, reason == REASON_NONE);
}

static enum reason check_op(const struct op *op)
{
    if (op->kind != OP_KERNEL)
        return guard_check_transfer(op->transfer.to);

    /* Holders only read a configuration, and never this part of it. */
    struct config *config = (struct config *)op->kernel.config;

    return guard_check_launch(&config->guard, config->kernel, op->data, op->data_size);
}

/* Takes the first `count` operations off `batch`. */
static struct batch take_front(struct batch *batch, uint32_t count)
{
    struct batch front = *batch;

    front.count = count;
    front.launches = 0;
    for (uint32_t i = 0; i < count; i++)
        front.launches += front.ops[i]->kind == OP_KERNEL;
    batch->ops += count;
    batch->count -= count;
    batch->launches -= front.launches;
    return front;
}

/* Splits the batch round each operation that must not be a node. */
static void run_guarded(struct batch rest, bool may_wait)
{
    for (uint32_t checked = 0; checked < rest.count;) {
        enum reason reason = check_op(rest.ops[checked++]);

        if (reason == REASON_NONE)
            continue;
        if (reason == REASON_WARMUP) {
            send_batch(&rest, reason);
            return;
        }

        struct batch before = take_front(&rest, checked - 1);
        struct batch kept_out = take_front(&rest, 1);

        if (before.count > 0)
            run_candidate(&before, may_wait);
        send_batch(&kept_out, reason);
        if (kept_out.launches > 0)
            kept_out_count(kept_out.ops[0]->kernel.config->kernel->name, reason);
        checked = 0;
    }
    if (rest.count > 0)
        run_candidate(&rest, may_wait);
}

void engine_drain(uint64_t position, bool may_wait)
{
    static const struct op *ops[BATCH_MAX_OPS];
    struct batch batch = {.ops = ops};

    while (queue_tail() < position) {
        queue_read_batch(&batch);
        if (batch.reason == REASON_NONE)
            run_guarded(batch, may_wait);
        else if (batch.reason == REASON_DEADLINE)
            run_candidate(&batch, may_wait);
        else
            send_batch(&batch, batch.reason);
        queue_release(&batch);
    }
}

/* A waiting thread's record of when the engine last moved. All zero at first. */
struct progress {
    uint64_t tail;
    uint64_t since_ns;
};

static bool has_stalled(struct progress *progress)
{
    static _Atomic uint64_t stalled_tail = UINT64_MAX;
    uint64_t now = clock_ns();

    if (progress->since_ns == 0 || progress->tail != queue_tail())
        *progress = (struct progress){queue_tail(), now};
    if (now - progress->since_ns > STALL_NS)
        stalled_tail = progress->tail;
    return stalled_tail == progress->tail;
}

static bool may_overtake(CUstream stream)
{
    if (stream == NO_STREAM)
        return true;

    CUcontext context = driver_current_context();

    queue_lock();

    bool must_wait = queue_precedes(context, stream);

    queue_unlock();
    return !must_wait;
}

static void wait_for_holder(uint64_t position, CUstream stream)
{
    struct progress progress = {0};

    is_waiting = true;
    submit_lock_waiters++;
    for (unsigned attempts = 0; queue_tail() < position && !submit_lock_try_take();) {
        spin_back_off(&attempts);
        if (stream && spin_is_sleeping(attempts) && has_stalled(&progress) && may_overtake(stream))
            break;
    }
    submit_lock_waiters--;
    is_waiting = false;
}

SLOW_PATH void engine_catch_up(uint64_t position, CUstream stream, bool may_wait)
{
    if (queue_tail() >= position)
        return;
    if (!submit_lock_try_take())
        wait_for_holder(position, stream);
    if (submit_lock_in_hand) {
        engine_drain(position, may_wait);
        submit_lock_put();
    }
}

bool engine_is_waiting(void)
{
    return is_waiting;
}
