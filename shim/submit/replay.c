/* A batch is split twice: round each operation that the guard keeps out of graphs, and then into
 * the segments that one graph can run. */
#include "shim/submit/replay.h"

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
#include "util/inlining.h"

/* A part of a batch that was meant for one graph, whether or not it gets one. */
struct candidate {
    struct queue *queue;
    const struct batch *all;
    const struct batch *nodes; /* the same, without the operations on events */
    unsigned origin;
    bool may_wait;
};

static void note_progress(struct queue *queue)
{
    /* Relaxed, and no locked addition: only the holder of the submit lock writes it. */
    uint64_t before = atomic_load_explicit(&queue->progress, memory_order_relaxed);

    atomic_store_explicit(&queue->progress, before + 1, memory_order_relaxed);
}

void replay_count_direct(uint32_t launches, enum reason reason)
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

/* With the builder kept off. */
SLOW_PATH static void send(struct queue *queue, const struct op *op)
{
    struct stream_key stream = queue_stream(queue, op->slot);
    CUresult result = driver_is_abandoned ? CUDA_SUCCESS : submit(op, stream);

    /* A refused call has done nothing, and nobody else can try it again. */
    if (result != CUDA_SUCCESS && !driver_is_abandoned)
        result = submit(op, stream);
    if (result != CUDA_SUCCESS)
        faults_note_refusal(result, op->kind == OP_KERNEL ? op->kernel.config->kernel->name
                                                          : op_classes[op->kind].name);
    note_progress(queue);
}

SLOW_PATH static void send_one_by_one(struct queue *queue, const struct batch *batch,
                                      enum reason reason)
{
    builder_keep_off();
    for (uint32_t i = 0; i < batch->count; i++)
        send(queue, batch->ops[i]);
    builder_allow();
    replay_count_direct(batch->launches, reason);
}

/* What the graph has neither run nor made needless. */
static void send_after_graph(struct queue *queue, const struct batch *all)
{
    for (uint32_t i = 0; i < all->count; i++) {
        const struct op *op = all->ops[i];

        if (op->kind == OP_DESTROY_EVENT || (op->kind == OP_RECORD && op->event.is_live))
            send(queue, op);
    }
}

static bool launch_graph(const struct candidate *candidate, struct graph *graph, uint32_t *patched)
{
    struct queue *queue = candidate->queue;

    nvtx_push("replay");
    builder_keep_off();

    bool has_run = graph_replay(graph, candidate->nodes, patched);

    if (has_run) {
        if (candidate->all != candidate->nodes)
            send_after_graph(queue, candidate->all);
        graph_join_sides(graph, candidate->nodes);
        note_progress(queue);
    }
    builder_allow();
    nvtx_pop();
    return has_run;
}

/* Gives the graph back to the cache. */
static void replay(const struct candidate *candidate, struct graph *graph,
                   struct cache_outcome *outcome)
{
    const struct batch *nodes = candidate->nodes;
    uint32_t patched;

    if (!launch_graph(candidate, graph, &patched)) {
        cache_release_refused(&graph_cache, graph);
        outcome->reason = REASON_REFUSED;
        outcome->is_familiar = false;
        return;
    }
    counters_add_replayed(nodes->launches);
    counters_add(COUNTER_GRAPH_LAUNCHES, 1);
    counters_add(COUNTER_GRAPH_NODES, nodes->count);
    if (patched > 0)
        counters_add(COUNTER_PATCHED, patched);
    OBSERVE(replayed, nodes->launches, graph->report.id, patched);
    cache_release_replayed(&graph_cache, graph, nodes, patched);
    outcome->reason = REASON_NONE;
    outcome->is_familiar = true;
}

/* The outcome's reason is REASON_NONE if the candidate has run. */
static struct cache_outcome run_as_graph(const struct candidate *candidate)
{
    const struct batch *nodes = candidate->nodes;
    struct cache_outcome outcome = {.reason = REASON_DISABLED};

    if (builder_is_disabled() || driver_is_abandoned)
        return outcome;
    if (nodes->count < knobs.min_nodes)
        return (struct cache_outcome){.reason = REASON_SHORT};

    struct graph *graph = cache_acquire(&graph_cache, nodes, &outcome);

    if (cache_has_pending(&graph_cache) &&
        builder_run_before(nodes, candidate->may_wait ? &candidate->queue->waiters : NULL) &&
        !graph)
        graph = cache_acquire(&graph_cache, nodes, NULL);
    if (graph)
        replay(candidate, graph, &outcome);
    return outcome;
}

static void run_candidate(const struct candidate *candidate)
{
    struct queue *queue = candidate->queue;
    const struct batch *nodes = candidate->nodes;
    struct throttle *throttle = &queue->throttles[candidate->origin];
    struct cache_outcome outcome = {.reason = nodes->reason};

    throttle_wait(throttle, nodes->stream,
                  atomic_load_explicit(&queue->waits[candidate->origin], memory_order_relaxed),
                  nodes->count);
    if (nodes->reason == REASON_NONE)
        outcome = run_as_graph(candidate);
    if (outcome.reason != REASON_NONE)
        send_one_by_one(queue, candidate->all, outcome.reason);
    throttle_note_sent(throttle, nodes->count);
    backoff_note_batch(&queue->policy.backoff,
                       &(struct batch_record){
                           .ops = nodes->count,
                           .wasted_nodes = outcome.wasted_nodes,
                           .is_generic = batch_is_generic(nodes),
                           .is_familiar = outcome.is_familiar,
                           .was_replayed = outcome.reason == REASON_NONE,
                           .is_late = ring_posted(&queue->ring) > nodes->end ||
                                      queue->waiters > 0 || queue->stalled > 0,
                       });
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

/* Takes the segment off `rest`. */
SLOW_PATH static void run_segment(struct queue *queue, struct batch *rest, bool may_wait)
{
    struct segment_space *space = &queue->send_space;
    struct segment segment =
        segment_find(rest->ops, rest->count, queue_blocking_slots(queue), space);
    struct branches branches = {0};

    if (segment.sides)
        branches = segment_branches(rest->ops, &segment, space);
    FOR_EACH_SLOT (slot, segment.sides)
        branches.streams[slot] = queue_stream(queue, slot).stream;

    const struct batch lead = take_front(rest, segment.lead);
    const struct batch all = take_front(rest, segment.count);
    struct batch nodes = all;

    if (lead.count > 0)
        send_one_by_one(queue, &lead, REASON_SHORT);
    nodes.stream = queue_stream(queue, segment.origin);
    nodes.branches = segment.sides ? &branches : NULL;
    nodes.ops = space->ops;
    nodes.count = 0;
    for (uint32_t i = 0; i < all.count; i++)
        if (!op_concerns_event(all.ops[i]))
            nodes.ops[nodes.count++] = all.ops[i];
    if (nodes.count > 0)
        run_candidate(&(struct candidate){queue, &all, &nodes, segment.origin, may_wait});
}

static void run_admitted(struct queue *queue, struct batch rest, bool may_wait)
{
    if (rest.count > 0 && !rest.is_mixed) {
        rest.stream = queue_stream(queue, rest.ops[0]->slot);
        run_candidate(&(struct candidate){queue, &rest, &rest, rest.ops[0]->slot, may_wait});
        return;
    }
    while (rest.count > 0)
        run_segment(queue, &rest, may_wait);
}

static enum reason check_op(const struct op *op)
{
    if (LIKELY(op->kind == OP_KERNEL))
        return guard_check_launch(op->kernel.config, op->data, op->data_size);
    return op_concerns_event(op) ? REASON_NONE : guard_check_transfer(op->transfer.to);
}

SLOW_PATH static void note_kept_out(const struct config *config, enum reason reason)
{
    kept_out_count(config->kernel->name, reason);
    if (reason == REASON_SHARED_MEMORY)
        atomic_store_explicit(&((struct config *)config)->reaches_others, true,
                              memory_order_relaxed);
}

/* The guard has admitted the first `checked` operations. */
SLOW_PATH static void run_in_parts(struct queue *queue, struct batch rest, uint32_t checked,
                                   bool may_wait)
{
    while (checked < rest.count) {
        enum reason reason = check_op(rest.ops[checked++]);

        if (reason == REASON_NONE)
            continue;
        if (reason == REASON_WARMUP) {
            send_one_by_one(queue, &rest, reason);
            /* So that the reading of the other kernels' code begins too. */
            while (checked < rest.count)
                check_op(rest.ops[checked++]);
            return;
        }
        run_admitted(queue, take_front(&rest, checked - 1), may_wait);

        struct batch kept_out = take_front(&rest, 1);

        send_one_by_one(queue, &kept_out, reason);
        if (kept_out.launches > 0)
            note_kept_out(kept_out.ops[0]->kernel.config, reason);
        checked = 0;
    }
    run_admitted(queue, rest, may_wait);
}

static void run_guarded(struct queue *queue, const struct batch *batch, bool may_wait)
{
    uint32_t checked = 0;

    while (checked < batch->count && check_op(batch->ops[checked]) == REASON_NONE)
        checked++;
    if (checked == batch->count)
        run_admitted(queue, *batch, may_wait);
    else
        run_in_parts(queue, *batch, checked, may_wait);
}

void replay_batch(struct queue *queue, const struct batch *batch, bool may_wait)
{
    builder_drain_before_batch(batch->stream, &queue->waiters);
    if (batch->reason == REASON_NONE || batch->reason == REASON_DEADLINE)
        run_guarded(queue, batch, may_wait);
    else
        send_one_by_one(queue, batch, batch->reason);
    /* Last, since the GPU may be waiting. */
    if (batch->launches > 0)
        counters_add_choice(batch->mode, batch->launches);
}
