/* The held work of one stream and of those forked from it, with all that it takes to send it.
 *
 *     the program's threads        the worker, or a thread that needs a fence
 *       under `lock`                 under `submit_lock`
 *     enqueue ----------> ring ----------> execute ----------> driver
 *
 * The ring keeps the order of the calls, so sending it one by one does just what the program did.
 *
 * Queues share no lock while they wait for the driver. So when the driver blocks on one stream,
 * the work of the others still gets sent. A queue is never freed, and serves another stream once
 * it is empty: see pool.h. */
#pragma once

#include "shim/locks.h"
#include "shim/policy/policy.h"
#include "shim/queue/held_frees.h"
#include "shim/queue/ring.h"
#include "shim/queue/segment.h"
#include "shim/submit/throttle.h"
#include "util/inlining.h"
#include "util/wakeup.h"

enum worker_state {
    WORKER_ASLEEP, /* until the next hold */
    WORKER_DOZING, /* until the deadline, the end of a nap, or a wake-up */
    WORKER_POLLING,
};

struct queue { // NOLINT(clang-analyzer-optin.performance.Padding): it keeps the writers apart
    /* Changed under both LOCK_POOL and `lock`, and never for a slot that has held work. So whoever
     * is ordered after an operation that is still held reads the right stream, even with no lock.
     */
    _Atomic(CUcontext) context;
    _Atomic CUdevice device;
    int priority;
    atomic_uint slots;                 /* a bit for each that has a stream */
    atomic_uint blocking;              /* those that keep order with the legacy stream, or are it */
    _Atomic(const void *) last_thread; /* the last to launch; changed under `lock` */
    _Atomic(CUstream) streams[STREAM_SLOTS + 1];

    _Alignas(2 * CACHE_LINE) struct spinlock lock;
    uint64_t flushed;                     /* `ring.ready` at the last flush */
    _Atomic uint64_t events_end;          /* the position after the latest operation on an event */
    _Atomic uint64_t waits[STREAM_SLOTS]; /* how often the program has waited for each stream */

    /* Changed under `lock`, which orders going to sleep against the next hold. */
    _Alignas(2 * CACHE_LINE) _Atomic enum worker_state worker_state;
    atomic_bool wants_polling;        /* as the latest hold did */
    _Atomic uint64_t last_hold_stamp; /* of a recent hold; not kept while the worker polls */
    struct wakeup wakeup;

    _Alignas(2 * CACHE_LINE) struct spinlock submit_lock;
    atomic_uint waiters;       /* the program's threads that wait for it, for a flush */
    atomic_uint stalled;       /* those that wait for it because too much is held */
    atomic_bool caller_sends;  /* one of the program's threads has it */
    _Atomic uint64_t progress; /* counts submissions, so that a blocked one can be told */
    struct throttle throttles[STREAM_SLOTS];
    const struct op *batch_ops[BATCH_MAX_OPS];
    struct segment_space send_space;

    /* Under `lock`. */
    _Alignas(2 * CACHE_LINE) struct policy policy;
    struct held_frees frees;
    struct segment_space cut_space;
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

static inline unsigned queue_slots(const struct queue *queue)
{
    return atomic_load_explicit(&queue->slots, memory_order_relaxed);
}

static inline unsigned queue_blocking_slots(const struct queue *queue)
{
    return atomic_load_explicit(&queue->blocking, memory_order_relaxed);
}

/* The stream is NULL for an empty slot, and for NO_SLOT. */
static inline struct stream_key queue_stream(const struct queue *queue, unsigned slot)
{
    return (struct stream_key){atomic_load_explicit(&queue->context, memory_order_relaxed),
                               atomic_load_explicit(&queue->streams[slot], memory_order_relaxed)};
}

/* The slot of a handle in any context, or NO_SLOT. */
static inline unsigned queue_find_handle(const struct queue *queue, CUstream stream)
{
    if (LIKELY(stream && queue_stream(queue, 0).stream == stream))
        return 0;
    FOR_EACH_SLOT (slot, queue_slots(queue))
        if (queue_stream(queue, slot).stream == stream)
            return slot;
    return NO_SLOT;
}

static inline unsigned queue_find(const struct queue *queue, struct stream_key stream)
{
    return LIKELY(queue_stream(queue, 0).context == stream.context)
               ? queue_find_handle(queue, stream.stream)
               : NO_SLOT;
}

/* With `lock`. Ends the open batch, and returns the fence after it. */
static inline struct fence queue_cut(struct queue *queue)
{
    locks_assert_held(LOCK_QUEUE);
    ring_close_batch(&queue->ring);
    policy_note_cut(&queue->policy);
    return (struct fence){queue, queue->ring.ready};
}
