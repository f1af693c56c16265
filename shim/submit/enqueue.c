#include "shim/submit/enqueue.h"

#include "shim/policy/policy.h"
#include "shim/queue/queue.h"
#include "shim/state/args.h"
#include "shim/state/bypass.h"
#include "shim/submit/execute.h"
#include "shim/submit/submit_lock.h"
#include "shim/submit/worker.h"

/* One operation on its way in. */
struct admission {
    CUcontext context;
    CUstream stream;
    struct stream_state *lane;
    enum submit_mode way;
    bool stands_alone;
    uint64_t ready; /* before it came */
};

/* Its address tells the threads apart. */
static _Thread_local bool is_launcher;

static const bool *last_launcher;
static uint64_t others_until; /* the end of the last operation of any other thread */

bool enqueue_is_launcher(void)
{
    return is_launcher;
}

bool enqueue_is_last_launcher(void)
{
    queue_lock();

    bool is_last = last_launcher == &is_launcher;

    queue_unlock();
    return is_last;
}

/* A thread's work must not queue behind another thread's on another stream: if the driver blocks on
 * that, this work may be just what would unblock it. */
static bool collides(const struct stream_state *lane)
{
    if (last_launcher != &is_launcher) {
        last_launcher = &is_launcher;
        others_until = queue_head();
        policy_note_other_thread();
    }
    return lane != queue.lane && queue_tail() < others_until;
}

static enum reason admit(struct admission *admission, uint64_t identity)
{
    enum reason reason = bypass_reason();

    is_launcher = true;
    admission->ready = queue.ready;
    if (reason != REASON_NONE)
        return reason;
    if (admission->stream == CU_STREAM_PER_THREAD)
        return REASON_PER_THREAD_STREAM;
    admission->way = policy_next(identity, &reason);
    if (admission->way == SUBMIT_FORWARD)
        return reason;
    admission->lane = streams_find(admission->context, admission->stream);
    if (!admission->lane)
        return REASON_FIRST_LAUNCH;
    if (!admission->lane->can_hold)
        return REASON_STREAM;
    if (collides(admission->lane)) {
        policy_note_collision();
        return REASON_THREADS;
    }
    if (admission->lane != queue.lane)
        policy_cut();
    return REASON_NONE;
}

/* Takes the queue lock, at a moment when the ring has room for any operation. */
static void lock_with_room(CUstream stream)
{
    queue_lock();
    if (queue_has_room())
        return;

    uint64_t half_empty = queue_head() - RING_SIZE / 2;

    queue_unlock();
    engine_catch_up(half_empty, stream, true);
    queue_lock();
}

static enum reason decline_and_unlock(enum reason reason)
{
    policy_cut();
    queue_unlock();
    return reason;
}

/* Commits `op`, drops the queue lock, and sets going any batch that is complete. */
static void commit_and_unlock(const struct admission *admission, struct op *op, uint32_t identity)
{
    if (admission->stands_alone)
        policy_cut();
    op->lane = admission->lane;
    queue_commit(op);
    if (admission->stands_alone)
        queue_close_batch(REASON_UNSUPPORTED, false);
    else if (admission->way == SUBMIT_THREAD)
        policy_cut();
    else
        policy_add(identity);

    uint64_t ready = queue.ready;
    enum sender sender = policy_sender(admission->way);
    bool has_batch = ready != admission->ready;
    bool must_wake = worker_note_hold(sender == SENDER_POLLING_THREAD);

    if (has_batch && sender != SENDER_CALLER)
        queue_post();
    queue_unlock();
    if (must_wake || (has_batch && sender == SENDER_WOKEN_THREAD))
        worker_wake();
    if (has_batch && sender == SENDER_CALLER)
        engine_catch_up(ready, NO_STREAM, true);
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

static enum reason write_launch(const struct launch *launch, CUcontext context, struct op **written)
{
    struct config_key key;
    const void *buffer;

    if (launch->is_unsupported)
        return REASON_UNSUPPORTED;
    if (!enqueue_make_key(&key, launch, context, &buffer))
        return REASON_INVALID;

    const struct config *config = configs_find(&key);

    if (!config || launch->shared_bytes > config->shared_limit)
        return REASON_FIRST_LAUNCH;
    if (config->is_excluded)
        return REASON_EXCLUDED;
    if (!configs_accept_grid(config, launch->grid))
        return REASON_INVALID;

    struct op *op = queue_reserve(OP_KERNEL, buffer ? key.extra_size : config->kernel->args_size);

    if (!op)
        return REASON_THREADS;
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
    struct admission admission = {.context = context, .stream = launch->stream};
    struct op *op = NULL;

    lock_with_room(launch->stream);

    enum reason reason = admit(&admission, (uintptr_t)launch->handle);

    if (reason == REASON_NONE)
        reason = write_launch(launch, context, &op);
    if (!op)
        return decline_and_unlock(reason);
    commit_and_unlock(&admission, op, op->kernel.config->family);
    return REASON_NONE;
}

enum reason enqueue_transfer(enum op_kind kind, const struct transfer *transfer, CUstream stream,
                             CUcontext context, bool is_node)
{
    struct admission admission = {.context = context, .stream = stream};
    uint32_t data_size = kind == OP_UPLOAD ? (uint32_t)transfer->bytes : 0;

    lock_with_room(stream);

    enum reason reason = admit(&admission, kind);
    struct op *op = reason == REASON_NONE ? queue_reserve(kind, data_size) : NULL;

    if (!op)
        return decline_and_unlock(reason == REASON_NONE ? REASON_THREADS : reason);
    op->transfer = *transfer;
    if (kind == OP_UPLOAD) {
        memcpy(op->data, (const void *)(uintptr_t)transfer->from, data_size);
        op->transfer.from = (uintptr_t)op->data;
    }
    admission.stands_alone = !is_node;
    commit_and_unlock(&admission, op, kind);
    return REASON_NONE;
}
