#include "shim/submit/execute.h"

#include "shim/graph/cache.h"
#include "shim/graph/exec.h"
#include "shim/guard/guard.h"
#include "shim/queue/op_class.h"
#include "shim/report/kept_out.h"
#include "shim/report/knobs.h"
#include "shim/report/nvtx.h"
#include "shim/state/context.h"
#include "shim/state/driver.h"
#include "shim/state/faults.h"
#include "shim/submit/builder.h"

static _Thread_local volatile bool is_waiting;

static void note_progress(struct queue *queue)
{
    /* Relaxed, and no locked addition: only the holder of the submit lock writes it. */
    uint64_t before = atomic_load_explicit(&queue->progress, memory_order_relaxed);

    atomic_store_explicit(&queue->progress, before + 1, memory_order_relaxed);
}

void execute_count_direct(uint32_t launches, enum reason reason)
{
    if (launches == 0)
        return;
    counters_add_direct(reason, launches);
    OBSERVE(sent_directly, launches, reason);
}

static CUresult submit(const struct op *op, struct stream_key stream)
{
    CUresult result = context_bind(stream.context);

    return result == CUDA_SUCCESS ? op_classes[op->kind].submit(op, stream.stream) : result;
}

static void send_one_by_one(struct queue *queue, const struct batch *batch, enum reason reason)
{
    builder_keep_off();
    for (uint32_t i = 0; i < batch->count && !driver_is_abandoned; i++) {
        const struct op *op = batch->ops[i];
        CUresult result = submit(op, batch->stream);

        /* A refused call has done nothing, and nobody else can try it again. */
        if (result != CUDA_SUCCESS && !driver_is_abandoned)
            result = submit(op, batch->stream);
        if (result != CUDA_SUCCESS)
            faults_note_refusal(result, op->kind == OP_KERNEL ? op->kernel.config->kernel->name
                                                              : "a memset or copy");
        note_progress(queue);
    }
    builder_allow();
    execute_count_direct(batch->launches, reason);
}

/* Gives the graph back to the cache. */
static bool replay(struct graph *graph, const struct batch *batch)
{
    uint32_t patched;

    nvtx_push("replay");
    builder_keep_off();

    bool has_run = graph_replay(graph, batch, &patched);

    builder_allow();
    nvtx_pop();
    if (!has_run) {
        cache_release_refused(&graph_cache, graph);
        return false;
    }
    counters_add_replayed(batch->launches);
    counters_add(COUNTER_GRAPH_LAUNCHES, 1);
    counters_add(COUNTER_GRAPH_NODES, batch->count);
    if (patched > 0)
        counters_add(COUNTER_PATCHED, patched);
    OBSERVE(replayed, batch->launches, graph->report.id, patched);
    cache_release_replayed(&graph_cache, graph, batch, patched);
    return true;
}

/* The outcome's reason is REASON_NONE if the batch has run. */
static struct cache_outcome run_as_graph(struct queue *queue, const struct batch *batch,
                                         bool may_wait)
{
    struct cache_outcome outcome = {.reason = REASON_DISABLED};

    if (builder_is_disabled() || driver_is_abandoned)
        return outcome;
    if (batch->count < knobs.min_nodes)
        return (struct cache_outcome){.reason = REASON_SHORT};

    struct graph *graph = cache_acquire(&graph_cache, batch, &outcome);

    if (cache_has_pending(&graph_cache) &&
        builder_run_before(batch, may_wait ? &queue->waiters : NULL) && !graph)
        graph = cache_acquire(&graph_cache, batch, NULL);
    if (graph) {
        outcome.is_familiar = replay(graph, batch);
        outcome.reason = outcome.is_familiar ? REASON_NONE : REASON_REFUSED;
    }
    return outcome;
}

/* A batch that was meant for a graph, whether or not it gets one. */
static void run_candidate(struct queue *queue, const struct batch *batch, bool may_wait)
{
    struct cache_outcome outcome = {.reason = batch->reason};

    if (batch->reason == REASON_NONE)
        outcome = run_as_graph(queue, batch, may_wait);
    if (outcome.reason != REASON_NONE)
        send_one_by_one(queue, batch, outcome.reason);
    backoff_note_batch(&queue->policy.backoff,
                       &(struct batch_record){
                           .ops = batch->count,
                           .wasted_nodes = outcome.wasted_nodes,
                           .is_generic = batch_is_generic(batch),
                           .is_familiar = outcome.is_familiar,
                           .was_replayed = outcome.reason == REASON_NONE,
                           .is_late = ring_posted(&queue->ring) > batch->end || queue->waiters > 0,
                       });
}

static enum reason check_op(const struct op *op)
{
    return op->kind == OP_KERNEL ? guard_check_launch(op->kernel.config, op->data, op->data_size)
                                 : guard_check_transfer(op->transfer.to);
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
static void run_guarded(struct queue *queue, struct batch rest, bool may_wait)
{
    for (uint32_t checked = 0; checked < rest.count;) {
        enum reason reason = check_op(rest.ops[checked++]);

        if (reason == REASON_NONE)
            continue;
        if (reason == REASON_WARMUP) {
            send_one_by_one(queue, &rest, reason);
            return;
        }

        struct batch before = take_front(&rest, checked - 1);
        struct batch kept_out = take_front(&rest, 1);

        if (before.count > 0)
            run_candidate(queue, &before, may_wait);
        send_one_by_one(queue, &kept_out, reason);
        if (kept_out.launches > 0)
            kept_out_count(kept_out.ops[0]->kernel.config->kernel->name, reason);
        checked = 0;
    }
    if (rest.count > 0)
        run_candidate(queue, &rest, may_wait);
}

static void drain(struct fence fence, bool may_wait)
{
    struct queue *queue = fence.queue;
    struct batch batch = {.ops = queue->batch_ops};

    locks_assert_held(LOCK_SUBMIT);
    while (!fence_is_reached(fence)) {
        ring_read_batch(&queue->ring, &batch);
        batch.stream = queue_stream(queue);
        batch.device = atomic_load_explicit(&queue->device, memory_order_relaxed);
        counters_add_choice(batch.mode, batch.launches);
        if (batch.reason == REASON_NONE)
            run_guarded(queue, batch, may_wait);
        else if (batch.reason == REASON_DEADLINE)
            run_candidate(queue, &batch, may_wait);
        else
            send_one_by_one(queue, &batch, batch.reason);
        note_progress(queue);
        ring_release(&queue->ring, &batch);
    }
}

/* Returns false if somebody else has reached the fence meanwhile. */
static bool wait_for_submit_lock(struct fence fence)
{
    bool has_lock = false;

    is_waiting = true;
    fence.queue->waiters++;
    for (unsigned attempts = 0; !has_lock && !fence_is_reached(fence);) {
        spin_back_off(&attempts);
        has_lock = spinlock_try(&fence.queue->submit_lock);
    }
    fence.queue->waiters--;
    is_waiting = false;
    return has_lock;
}

SLOW_PATH void execute_until(struct fence fence, bool may_wait)
{
    struct queue *queue = fence.queue;

    if (fence_is_reached(fence) ||
        !(spinlock_try(&queue->submit_lock) || wait_for_submit_lock(fence)))
        return;
    atomic_store_explicit(&queue->caller_sends, true, memory_order_relaxed);
    context_borrow();
    drain(fence, may_wait);
    context_restore();
    atomic_store_explicit(&queue->caller_sends, false, memory_order_relaxed);
    spinlock_unlock(&queue->submit_lock);
}

bool execute_as_worker(struct fence fence)
{
    if (fence_is_reached(fence))
        return true;
    if (!spinlock_try(&fence.queue->submit_lock))
        return false;
    context_borrow();
    drain(fence, true);
    context_leave_bound();
    spinlock_unlock(&fence.queue->submit_lock);
    return true;
}

bool execute_is_waiting(void)
{
    return is_waiting;
}
