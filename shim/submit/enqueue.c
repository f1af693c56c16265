/* This is the path of every launch. In the usual case it takes one lock, which no other thread
 * wants, and makes no system call. */
#include "shim/submit/enqueue.h"

#include "shim/state/args.h"
#include "shim/state/bypass.h"
#include "shim/submit/execute.h"
#include "shim/submit/flush.h"
#include "shim/submit/pool.h"
#include "shim/submit/worker.h"

/* One operation on its way in. */
struct admission {
    struct queue *queue; /* locked, if not NULL */
    struct decision choice;
    uint64_t ready; /* the ring's, before it came */
};

SLOW_PATH static struct queue *change_stream(struct stream_key stream, enum reason *why_not)
{
    *why_not = REASON_PER_THREAD_STREAM;
    if (stream.stream == CU_STREAM_PER_THREAD)
        return NULL;
    flush_for_launch(NULL, NO_STREAM);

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

/* Locks the stream's queue, at a moment when it has room for any operation. */
static struct queue *lock_queue(struct stream_key stream, enum reason *why_not)
{
    for (struct queue *queue = pool_own_fence.queue;;) {
        if ((!queue || !stream_keys_match(queue_stream(queue), stream)) &&
            !(queue = change_stream(stream, why_not)))
            return NULL;
        if (pool_count() > 1 && atomic_load_explicit(&queue->is_blocking, memory_order_relaxed))
            follow_other_queues(queue, stream.stream);
        spinlock_lock(&queue->lock);

        bool is_ours = stream_keys_match(queue_stream(queue), stream);

        if (is_ours && ring_has_room(&queue->ring))
            return queue;

        struct fence half_empty = {queue, ring_head(&queue->ring) - RING_SIZE / 2};

        spinlock_unlock(&queue->lock);
        if (is_ours)
            execute_until(half_empty, true);
    }
}

static enum reason admit(struct admission *admission, struct stream_key stream, uint64_t identity)
{
    enum reason reason = bypass_reason();
    struct queue *queue = reason == REASON_NONE ? lock_queue(stream, &reason) : NULL;

    *admission = (struct admission){.queue = queue};
    /* Again, since only under the lock is the answer sure to last. */
    if (!queue || (reason = bypass_reason()) != REASON_NONE)
        return reason;
    if (atomic_load_explicit(&queue->last_thread, memory_order_relaxed) != THIS_THREAD) {
        atomic_store_explicit(&queue->last_thread, THIS_THREAD, memory_order_relaxed);
        policy_note_other_thread(&queue->policy);
    }
    admission->ready = queue->ring.ready;
    admission->choice = policy_choose(&queue->policy, identity);
    if (admission->choice.starts_batch)
        ring_close_batch(&queue->ring);
    return admission->choice.mode == SUBMIT_FORWARD ? admission->choice.reason : REASON_NONE;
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

/* Commits `op`, drops the lock, and sets going any batch that is complete. */
static void commit(const struct admission *admission, struct op *op, uint32_t identity,
                   bool stands_alone)
{
    struct queue *queue = admission->queue;
    struct ring *ring = &queue->ring;

    op->mode = (uint8_t)admission->choice.mode;
    op->reason = stands_alone ? REASON_UNSUPPORTED : (uint8_t)admission->choice.reason;
    if (stands_alone)
        queue_cut(queue);
    ring_commit(ring, op);
    pool_own_fence.position = ring_head(ring);
    if (stands_alone ||
        policy_add(&queue->policy, identity, ring_head(ring) - ring->ready > BATCH_MAX_BYTES))
        ring_close_batch(ring);

    struct fence ready = {queue, ring->ready};
    enum sender sender = policy_sender(&queue->policy);
    bool has_batch = ready.position != admission->ready;
    bool must_wake = worker_note_hold(queue, sender == SENDER_POLLING_WORKER);

    if (has_batch && sender != SENDER_CALLER)
        ring_post(ring);
    spinlock_unlock(&queue->lock);
    if (must_wake || (has_batch && sender == SENDER_WOKEN_WORKER))
        worker_wake(queue);
    if (has_batch && sender == SENDER_CALLER)
        execute_until(ready, true);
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
    return !launch->extra ||
           (!launch->params && args_read_extra(launch->extra, extra_buffer, &key->extra_size));
}

static enum reason write_launch(struct ring *ring, const struct launch *launch, CUcontext context,
                                struct op **written)
{
    struct config_key key;
    const void *buffer;

    if (launch->is_unsupported)
        return REASON_UNSUPPORTED;
    if (!enqueue_make_key(&key, launch, context, &buffer))
        return REASON_INVALID;

    const struct config *config = configs_find(&key);

    if (!config ||
        launch->shared_bytes > atomic_load_explicit(&config->shared_limit, memory_order_relaxed))
        return REASON_FIRST_LAUNCH;
    if (config->never_held != REASON_NONE)
        return config->never_held;
    if (!configs_accept_grid(config, launch->grid))
        return REASON_INVALID;

    struct op *op =
        ring_reserve(ring, OP_KERNEL, buffer ? key.extra_size : config->kernel->args_size);

    if (buffer)
        memcpy(op->data, buffer, key.extra_size);
    else if (!args_pack(config->kernel, launch->params, op->data))
        return REASON_INVALID;
    op->kernel.config = config;
    memcpy(op->kernel.grid, launch->grid, sizeof launch->grid);
    op->kernel.shared_bytes = launch->shared_bytes;
    *written = op;
    return REASON_NONE;
}

enum reason enqueue_launch(const struct launch *launch, CUcontext context)
{
    struct admission admission;
    struct op *op = NULL;
    enum reason reason =
        admit(&admission, (struct stream_key){context, launch->stream}, (uintptr_t)launch->handle);

    if (admission.queue && reason == REASON_NONE)
        reason = write_launch(&admission.queue->ring, launch, context, &op);
    if (!op)
        return decline(&admission, reason);
    commit(&admission, op, op->kernel.config->family, false);
    return REASON_NONE;
}

enum reason enqueue_transfer(enum op_kind kind, const struct transfer *transfer,
                             struct stream_key stream, bool is_node)
{
    struct admission admission;
    enum reason reason = admit(&admission, stream, kind);

    if (!admission.queue || reason != REASON_NONE)
        return decline(&admission, reason);

    struct op *op = ring_reserve(&admission.queue->ring, kind,
                                 kind == OP_UPLOAD ? (uint32_t)transfer->bytes : 0);

    op->transfer = *transfer;
    if (kind == OP_UPLOAD)
        memcpy(op->data, (const void *)(uintptr_t)transfer->from, op->data_size);
    commit(&admission, op, kind, !is_node);
    return REASON_NONE;
}
