/* This is the path of every launch. In the usual case it takes one lock, which no other thread
 * wants, and makes no system call. */
#include "shim/submit/enqueue.h"

#include "shim/guard/sharing.h"
#include "shim/queue/op_class.h"
#include "shim/state/args.h"
#include "shim/state/bypass.h"
#include "shim/state/driver.h"
#include "shim/submit/execute.h"
#include "shim/submit/flush.h"
#include "shim/submit/pool.h"
#include "shim/submit/worker.h"
#include "util/inlining.h"

enum {
    /* The operations that may be unsent when a batch is complete, its own included. They add to
     * what is in flight. A short batch thus need not wait while a long one is being sent. */
    MOST_UNSENT = 192,
    /* About a third of a first-level cache. */
    RESTART_RING_AFTER = 16 << 10,
    /* We and the driver keep several copies of a node's arguments. With batches this small, those
     * of a brief interval stay in the core's cache, and patching them is a quarter quicker. */
    BRIEF_BATCH_BYTES = 64 << 10,
};

RARE_PATH static struct queue *change_stream(struct stream_key stream, enum reason *why_not)
{
    *why_not = REASON_PER_THREAD_STREAM;
    if (stream.stream == CU_STREAM_PER_THREAD)
        return NULL;
    flush_to_change_stream();

    struct queue *queue = pool_acquire(stream, why_not);

    if (queue)
        pool_own_fence = (struct fence){queue, 0};
    return queue;
}

/* The legacy stream keeps order with the blocking streams, whichever threads launched on them. */
SLOW_PATH static void follow_other_queues(const struct queue *own, CUstream stream)
{
    for (unsigned i = 0; i < pool_count(); i++) {
        struct queue *other = pool_queue(i);

        if (other == own || !pool_may_precede(other, stream) || ring_is_empty(&other->ring) ||
            !pool_precedes(other, stream))
            continue;
        spinlock_lock(&other->lock);

        struct fence fence = queue_cut(other);

        spinlock_unlock(&other->lock);
        execute_until(fence, true);
    }
}

/* Returns the stream's slot. If that is NO_SLOT, the lock is not taken. */
static unsigned lock_slot(struct queue *queue, struct stream_key stream)
{
    unsigned slot = queue_find(queue, stream);

    if (UNLIKELY(slot == NO_SLOT))
        return slot;
    if (UNLIKELY(pool_count() > 1 && queue_blocking_slots(queue) >> slot & 1))
        follow_other_queues(queue, stream.stream);
    spinlock_lock(&queue->lock);
    if (LIKELY(stream_keys_match(queue_stream(queue, slot), stream)))
        return slot;
    spinlock_unlock(&queue->lock);
    return NO_SLOT;
}

/* With the lock. Threads that go on to use a stream each must not be left to share a queue, so it
 * gives up its other streams. Returns whether the lock had to be dropped for that. */
RARE_PATH static bool take_over(struct queue *queue, struct stream_key stream)
{
    /* A queue's first use is no change of thread. */
    if (atomic_exchange_explicit(&queue->last_thread, THIS_THREAD, memory_order_relaxed))
        policy_note_other_thread(&queue->policy);
    if (__builtin_popcount(queue_slots(queue)) == 1)
        return false;
    spinlock_unlock(&queue->lock);
    flush_queue(NULL, queue);
    pool_keep_only(queue, stream);
    return true;
}

/* Locks the stream's queue, at a moment when it has room for any operation. */
static struct queue *lock_queue(struct stream_key stream, unsigned *slot, enum reason *why_not)
{
    for (struct queue *queue = pool_own_fence.queue;;) {
        if (UNLIKELY(!queue || (*slot = lock_slot(queue, stream)) == NO_SLOT)) {
            if (!(queue = change_stream(stream, why_not)))
                return NULL;
            continue;
        }
        if (atomic_load_explicit(&queue->last_thread, memory_order_relaxed) != THIS_THREAD &&
            take_over(queue, stream))
            continue;
        if (LIKELY(ring_has_room(&queue->ring)))
            return queue;

        struct fence half_empty = {queue, ring_head(&queue->ring) - RING_SIZE / 2};

        policy_note_outrun(&queue->policy);
        spinlock_unlock(&queue->lock);
        execute_to_make_room(half_empty);
    }
}

static void note_start(struct admission *admission, struct queue *queue, unsigned slot)
{
    *admission = (struct admission){.queue = queue,
                                    .slot = slot,
                                    .ready = queue->ring.ready,
                                    .ready_count = queue->ring.ready_count};
}

static enum reason admit(struct admission *admission, struct stream_key stream, uint64_t identity)
{
    enum reason reason = bypass_reason();
    unsigned slot;
    struct queue *queue = LIKELY(reason == REASON_NONE) ? lock_queue(stream, &slot, &reason) : NULL;

    admission->queue = NULL;
    if (UNLIKELY(!queue))
        return reason;
    note_start(admission, queue, slot);
    /* Again, since only under the lock is the answer sure to last. */
    if (UNLIKELY((reason = bypass_reason()) != REASON_NONE))
        return reason;
    admission->choice = policy_choose(&queue->policy, identity);
    if (UNLIKELY(admission->choice.starts_batch))
        ring_close_batch(&queue->ring);
    return UNLIKELY(admission->choice.mode == SUBMIT_FORWARD) ? admission->choice.reason
                                                              : REASON_NONE;
}

/* The caller flushes next. */
static enum reason decline(const struct admission *admission, enum reason reason)
{
    if (admission->queue) {
        queue_cut(admission->queue);
        spinlock_unlock(&admission->queue->lock);
    }
    return reason;
}

struct fence enqueue_append(struct admission *admission, struct op *op)
{
    struct ring *ring = &admission->queue->ring;

    op->mode = (uint8_t)admission->choice.mode;
    op->reason = (uint8_t)admission->choice.reason;
    ring_commit(ring, op);
    admission->has_added = true;
    pool_own_fence.position = ring_head(ring);
    return pool_own_fence;
}

/* It keeps batches as short as a flush would, so the policy hears of one. */
static void append_alone(struct admission *admission, struct op *op)
{
    policy_note_flush(&admission->queue->policy);
    queue_cut(admission->queue);
    admission->choice.reason = REASON_UNSUPPORTED;
    enqueue_append(admission, op);
    ring_close_batch(&admission->queue->ring);
}

static bool is_batch_full(const struct queue *queue)
{
    const struct ring *ring = &queue->ring;
    uint64_t most_bytes = queue->policy.plan.is_brief ? BRIEF_BATCH_BYTES : BATCH_MAX_BYTES;

    return UNLIKELY(ring_head(ring) - ring->ready > most_bytes) ||
           UNLIKELY(ring_open_count(ring) >= BATCH_MAX_OPS);
}

/* Ends the batch a little earlier, if that keeps a fork whole or lets a record die. */
SLOW_PATH static void close_among_events(struct queue *queue)
{
    struct segment_space *space = &queue->cut_space;
    uint32_t carried;

    ring_read_open(&queue->ring, space->ops);
    ring_close_front(&queue->ring,
                     segment_choose_cut(space->ops, ring_open_count(&queue->ring),
                                        queue_blocking_slots(queue),
                                        policy_most_carried(&queue->policy), &carried, space));
    policy_note_carried(&queue->policy, carried);
}

static void append_node(struct admission *admission, struct op *op, uint32_t identity)
{
    struct queue *queue = admission->queue;
    struct ring *ring = &queue->ring;

    enqueue_append(admission, op);
    if (LIKELY(!policy_add(&queue->policy, identity, is_batch_full(queue))))
        return;
    if (atomic_load_explicit(&queue->events_end, memory_order_relaxed) > ring->ready &&
        policy_most_carried(&queue->policy) > 0)
        close_among_events(queue);
    else
        ring_close_batch(ring);
}

/* A caller that sends its own batches can use the same few lines of the ring each time, instead of
 * pushing the program's data out of its core's cache with all of them. */
static void send_as_caller(struct fence fence)
{
    struct queue *queue = fence.queue;

    execute_until(fence, true);
    if (fence.position % RING_SIZE < RESTART_RING_AFTER)
        return;
    spinlock_lock(&queue->lock);

    bool is_flushed = queue->flushed == queue->ring.ready;

    ring_restart_if_empty(&queue->ring);
    if (is_flushed)
        queue->flushed = queue->ring.ready;
    spinlock_unlock(&queue->lock);
}

/* Drops the lock, and sets going the batches that have just been completed. */
SLOW_PATH static void hand_over_batch(struct admission admission)
{
    struct queue *queue = admission.queue;
    struct ring *ring = &queue->ring;

    if (admission.is_urgent) {
        policy_note_flush(&queue->policy);
        queue_cut(queue);
    }

    struct fence ready = {queue, ring->ready};
    enum sender sender = policy_sender(&queue->policy);
    bool must_wake = worker_note_hold(queue, sender == SENDER_POLLING_WORKER);

    /* A worker that has to wake up first would take tens of microseconds. */
    if (admission.is_urgent && (sender != SENDER_POLLING_WORKER || must_wake))
        sender = SENDER_CALLER;

    /* The new batch alone may be over the limit, and then there is nothing to wait for. */
    bool is_ahead = sender != SENDER_CALLER && ring_lags(ring, ring->ready_count, MOST_UNSENT) &&
                    ring_lags(ring, admission.ready_count, 0);

    if (is_ahead)
        policy_note_outrun(&queue->policy);
    if (sender != SENDER_CALLER)
        ring_post(ring);
    spinlock_unlock(&queue->lock);
    if (must_wake || sender == SENDER_WOKEN_WORKER)
        worker_wake(queue);
    if (sender == SENDER_CALLER)
        send_as_caller(ready);
    else if (is_ahead)
        execute_to_make_room((struct fence){queue, admission.ready});
}

/* Drops the lock after an operation has been added. */
static void hand_over(const struct admission *admission)
{
    struct queue *queue = admission->queue;

    if (UNLIKELY(admission->is_urgent || queue->ring.ready != admission->ready)) {
        hand_over_batch(*admission);
        return;
    }

    bool must_wake =
        worker_note_hold(queue, policy_sender(&queue->policy) == SENDER_POLLING_WORKER);

    spinlock_unlock(&queue->lock);
    if (UNLIKELY(must_wake))
        worker_wake(queue);
}

bool enqueue_make_key(struct config_key *key, const struct launch *launch, CUcontext context,
                      const void **extra_buffer)
{
    *key = (struct config_key){
        .context = context,
        .handle = launch->handle,
        .block = {launch->block[0], launch->block[1], launch->block[2]},
        .extra_size = CONFIG_USES_PARAMS,
        .attributes = launch->attributes,
    };
    *extra_buffer = NULL;
    return LIKELY(!launch->extra) ||
           (!launch->params && args_read_extra(launch->extra, extra_buffer, &key->extra_size));
}

static enum reason write_launch(const struct admission *admission, const struct launch *launch,
                                CUcontext context, struct op **written)
{
    struct config_key key;
    const void *buffer;

    if (UNLIKELY(launch->is_unsupported))
        return REASON_UNSUPPORTED;
    if (!enqueue_make_key(&key, launch, context, &buffer))
        return REASON_INVALID;

    const struct config *config = configs_find(&key);

    if (UNLIKELY(!config || launch->shared_bytes > config->shared_limit))
        return REASON_FIRST_LAUNCH;
    if (UNLIKELY(config->never_held != REASON_NONE))
        return config->never_held;
    if (!configs_accept_grid(config, launch->grid))
        return REASON_INVALID;

    struct op *op = ring_reserve(&admission->queue->ring, OP_KERNEL, admission->slot,
                                 UNLIKELY(buffer) ? key.extra_size : config->args_size);

    if (UNLIKELY(buffer))
        memcpy(op->data, buffer, key.extra_size);
    else if (!args_pack(config_params(config), config->param_count, launch->params, op->data))
        return REASON_INVALID;
    op->kernel.config = atomic_load_explicit(&config->held_as, memory_order_acquire);
    memcpy(op->kernel.grid, launch->grid, sizeof launch->grid);
    op->kernel.shared_bytes = launch->shared_bytes;
    *written = op;
    return REASON_NONE;
}

/* The host may be polling for what it writes. Only a kernel that has done so before is examined. */
static bool is_seen_by_host(const struct op *op)
{
    const struct config *config = op->kernel.config;

    return UNLIKELY(atomic_load_explicit(&config->reaches_others, memory_order_relaxed)) &&
           !config->is_trusted &&
           (config->keep_out == REASON_SHARED_MEMORY ||
            sharing_is_reached_from(op->data, op->data_size));
}

/* A queue's first operations are forwarded, but their kernels are learnt, so that the code is read
 * and the next interval held whole. */
SLOW_PATH static bool is_first_launch(const struct launch *launch, CUcontext context)
{
    struct config_key key;
    const void *buffer;

    return !launch->is_unsupported && enqueue_make_key(&key, launch, context, &buffer) &&
           !configs_find(&key);
}

enum reason enqueue_launch(const struct launch *launch, CUcontext context)
{
    struct admission admission;
    struct op *op = NULL;
    enum reason reason =
        admit(&admission, (struct stream_key){context, launch->stream}, (uintptr_t)launch->handle);

    if (LIKELY(admission.queue && reason == REASON_NONE))
        reason = write_launch(&admission, launch, context, &op);
    else if (admission.queue && reason == REASON_WARMUP && is_first_launch(launch, context))
        reason = REASON_FIRST_LAUNCH;
    if (UNLIKELY(!op))
        return decline(&admission, reason);
    admission.is_urgent = is_seen_by_host(op);
    append_node(&admission, op, op->kernel.config->family);
    hand_over(&admission);
    return REASON_NONE;
}

enum reason enqueue_transfer(enum op_kind kind, const struct transfer *transfer,
                             struct stream_key stream, bool is_node)
{
    struct admission admission;
    enum reason reason = admit(&admission, stream, kind);

    if (!admission.queue || reason != REASON_NONE)
        return decline(&admission, reason);

    struct op *op = ring_reserve(&admission.queue->ring, kind, admission.slot,
                                 kind == OP_UPLOAD ? (uint32_t)transfer->bytes : 0);

    op->transfer = *transfer;
    if (kind == OP_UPLOAD)
        memcpy(op->data, (const void *)(uintptr_t)transfer->from, op->data_size);
    if (is_node)
        append_node(&admission, op, kind);
    else
        append_alone(&admission, op);
    hand_over(&admission);
    return REASON_NONE;
}

static bool lock_own_queue(struct admission *admission, CUstream stream)
{
    struct queue *queue = pool_own_fence.queue;
    unsigned slot = NO_SLOT;

    if (!queue)
        return false;
    if (!stream)
        spinlock_lock(&queue->lock);
    else if ((slot = lock_slot(queue, (struct stream_key){driver_current_context(), stream})) ==
             NO_SLOT)
        return false;
    note_start(admission, queue, slot);
    return true;
}

bool enqueue_begin_beside(struct admission *admission, CUstream stream)
{
    /* Any operation on the legacy stream orders the blocking streams, so none may be left out. */
    if (bypass_reason() != REASON_NONE || (stream == CU_STREAM_LEGACY && streams_any_blocking()) ||
        !lock_own_queue(admission, stream))
        return false;
    admission->choice = policy_current(&admission->queue->policy);
    if (bypass_reason() == REASON_NONE && ring_has_room(&admission->queue->ring))
        return true;
    enqueue_end(admission);
    return false;
}

bool enqueue_begin_holding(struct admission *admission, CUstream stream)
{
    if (!enqueue_begin_beside(admission, stream))
        return false;
    if (admission->choice.mode != SUBMIT_FORWARD)
        return true;
    enqueue_end(admission);
    return false;
}

void enqueue_end(struct admission *admission)
{
    if (!admission->has_added) {
        spinlock_unlock(&admission->queue->lock);
        return;
    }
    if (is_batch_full(admission->queue))
        queue_cut(admission->queue);
    hand_over(admission);
}

bool enqueue_alone(const struct op *wanted, CUstream stream)
{
    struct admission admission;

    if (!enqueue_begin_holding(&admission, stream))
        return false;

    struct op *op = ring_reserve(&admission.queue->ring, wanted->kind, admission.slot, 0);

    op->transfer = wanted->transfer;
    admission.is_urgent = op_classes[op->kind].is_seen_by_host;
    append_alone(&admission, op);
    enqueue_end(&admission);
    return true;
}
