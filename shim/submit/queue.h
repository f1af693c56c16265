/* The held work of one stream, with all that it takes to send it.
 *
 *     the program's threads        the worker, or a thread that needs a fence
 *       under `lock`                 under `submit_lock`
 *     enqueue ----------> ring ----------> execute ----------> driver
 *
 * Queues share no lock while they wait for the driver. So when the driver blocks on one stream,
 * the work of the others still gets sent. A queue is never freed, and serves another stream once
 * it is empty: see pool.h. */
#pragma once

#include "shim/locks.h"
#include "shim/policy/policy.h"
#include "shim/queue/ring.h"
#include "util/wakeup.h"

enum worker_state {
    WORKER_ASLEEP, /* until the next hold */
    WORKER_DOZING, /* until the deadline, the end of a nap, or a wake-up */
    WORKER_POLLING,
};

struct queue { // NOLINT(clang-analyzer-optin.performance.Padding): it keeps the writers apart
    /* Changed under both LOCK_POOL and `lock`, and only while the ring is empty. So whoever is
     * ordered after an operation that is still held reads the right stream, even with no lock. */
    _Atomic(CUstream) stream; /* NULL if it serves none */
    _Atomic(CUcontext) context;
    _Atomic CUdevice device;
    atomic_bool is_blocking;
    _Atomic(const void *) last_thread; /* the last to launch; changed under `lock` */

    _Alignas(2 * CACHE_LINE) struct spinlock lock;
    uint64_t flushed; /* `ring.ready` at the last flush */

    /* Changed under `lock`, which orders going to sleep against the next hold. */
    _Alignas(2 * CACHE_LINE) _Atomic enum worker_state worker_state;
    atomic_bool wants_polling;        /* as the latest hold did */
    _Atomic uint64_t last_hold_stamp; /* not kept while the worker polls */
    struct wakeup wakeup;

    _Alignas(2 * CACHE_LINE) struct spinlock submit_lock;
    atomic_uint waiters;       /* the program's threads that wait for it */
    atomic_bool caller_sends;  /* one of the program's threads has it */
    _Atomic uint64_t progress; /* counts submissions, so that a blocked one can be told */
    const struct op *batch_ops[BATCH_MAX_OPS];

    _Alignas(2 * CACHE_LINE) struct policy policy;
    struct ring ring;
};

/* A point in a queue. It is reached once the driver has all the work before it. */
struct fence {
    struct queue *queue;
    uint64_t position;
};

static inline bool fence_is_reached(struct fence fence)
{
    return ring_tail(&fence.queue->ring) >= fence.position;
}

static inline struct stream_key queue_stream(const struct queue *queue)
{
    return (struct stream_key){atomic_load_explicit(&queue->context, memory_order_relaxed),
                               atomic_load_explicit(&queue->stream, memory_order_relaxed)};
}

/* With `lock`. Ends the open batch, and returns the fence after it. */
static inline struct fence queue_cut(struct queue *queue)
{
    locks_assert_held(LOCK_QUEUE);
    ring_close_batch(&queue->ring);
    policy_note_cut(&queue->policy);
    return (struct fence){queue, queue->ring.ready};
}
