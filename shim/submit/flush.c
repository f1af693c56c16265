#include "shim/submit/flush.h"

#include "shim/state/bypass.h"
#include "shim/state/context.h"
#include "shim/state/observer.h"
#include "shim/submit/builder.h"
#include "shim/submit/execute.h"
#include "shim/submit/per_thread.h"
#include "shim/submit/pool.h"
#include "shim/submit/worker.h"
#include "util/inlining.h"

enum {
    /* No launch takes this long unless its stream's queue in the driver is full. */
    BLOCKED_AFTER_NS = 10 * NS_PER_MS
};

enum occasion {
    FOR_LAUNCH,
    FOR_CALL,
    FOR_TIMER,
    /* These release frees: the first two all of them. */
    FOR_NEW_STREAM,
    FOR_FREES,
    FOR_QUERY,
    FOR_WAIT,
};

static struct mutex pause_lock = MUTEX(LOCK_PAUSE);

static bool is_own(const struct queue *queue)
{
    return queue == pool_own_fence.queue &&
           (atomic_load_explicit(&queue->last_thread, memory_order_relaxed) == THIS_THREAD ||
            !fence_is_reached(pool_own_fence));
}

static bool releases_frees(const struct queue *queue, enum occasion occasion)
{
    return occasion >= FOR_NEW_STREAM && !held_frees_are_empty(&queue->frees);
}

/* A pool that shrinks at a sync and grows again takes 90 us over it, which only a brief interval
 * notices. */
static bool keeps_frees(struct queue *queue, enum occasion occasion)
{
    return occasion >= FOR_QUERY && queue->policy.plan.is_brief &&
           held_frees_keep_if_small(&queue->frees);
}

/* JAX's threads flush several times for each launch, and would contend for the lock. */
static bool needs_lock(const struct queue *queue, enum occasion occasion)
{
    if (!ring_is_empty(&queue->ring) || occasion == FOR_TIMER || releases_frees(queue, occasion))
        return true;
    /* A helper thread's waits come at random, and say nothing of the launches' rhythm. */
    if (occasion == FOR_WAIT)
        return pool_own_fence.queue != NULL;
    return occasion != FOR_LAUNCH && occasion != FOR_NEW_STREAM && policy_is_dirty(&queue->policy);
}

static void note_wait(struct queue *queue, CUstream stream)
{
    static _Atomic(const struct policy *) latest_to_wait;

    policy_note_turn(&queue->policy, &latest_to_wait);
    policy_note_wait(&queue->policy);
    FOR_EACH_SLOT (slot, queue_slots(queue)) {
        /* Relaxed, and no locked addition: it is written under the lock, and only compared. */
        uint64_t waits = atomic_load_explicit(&queue->waits[slot], memory_order_relaxed);

        if (stream == ALL_STREAMS || queue_stream(queue, slot).stream == stream)
            atomic_store_explicit(&queue->waits[slot], waits + 1, memory_order_relaxed);
    }
}

static struct fence cut(struct queue *queue, struct flush_cause *cause, CUstream stream,
                        enum occasion occasion)
{
    spinlock_lock(&queue->lock);
    if (occasion == FOR_WAIT && pool_own_fence.queue)
        note_wait(queue, stream);
    if (occasion == FOR_TIMER)
        policy_note_timer(&queue->policy);
    if (releases_frees(queue, occasion) && !keeps_frees(queue, occasion)) {
        queue_cut(queue);
        held_frees_release(&queue->frees, &queue->ring, occasion >= FOR_QUERY);
    }
    policy_note_flush(&queue->policy);

    struct fence fence = queue_cut(queue);
    bool has_work = fence.position != queue->flushed;

    queue->flushed = fence.position;
    spinlock_unlock(&queue->lock);
    if (has_work && cause)
        counters_add_flush(cause);
    return fence;
}

/* Every queue is cut before any is sent: if the driver blocks on one, the other queues' workers
 * can still send theirs. */
static void flush_queues(struct flush_cause *cause, CUstream named, enum occasion occasion)
{
    CUstream stream = per_thread_stand_in(named);
    struct fence fences[MAX_QUEUES];
    unsigned count = 0;

    if (named == CU_STREAM_PER_THREAD)
        streams_note_per_thread();
    for (unsigned i = 0; i < pool_count(); i++) {
        struct queue *queue = pool_queue(i);
        bool may_precede = stream == ALL_STREAMS || is_own(queue);

        if ((may_precede || (stream != NO_STREAM && pool_may_precede(queue, stream))) &&
            needs_lock(queue, occasion) && (may_precede || pool_precedes(queue, stream)))
            fences[count++] = cut(queue, cause, stream, occasion);
    }
    for (unsigned i = 0; i < count; i++)
        execute_until(fences[i], occasion != FOR_TIMER && occasion < FOR_QUERY);
    /* A launch that is forwarded with no stand-in is part of a run that may yet earn one. */
    if (named == ALL_STREAMS ||
        (named == CU_STREAM_PER_THREAD && (occasion != FOR_LAUNCH || stream != named)))
        per_thread_end_run();
}

void flush_for_launch(struct flush_cause *cause, CUstream stream)
{
    flush_queues(cause, stream, FOR_LAUNCH);
}

void flush(struct flush_cause *cause, CUstream stream)
{
    OBSERVE(flushed, cause->name, false);
    flush_queues(cause, stream, FOR_CALL);
}

void flush_for_wait(struct flush_cause *cause, CUstream stream)
{
    OBSERVE(flushed, cause->name, true);
    flush_queues(cause, stream, FOR_WAIT);
    observer_note_wait();
}

void flush_for_query(struct flush_cause *cause, CUstream stream)
{
    OBSERVE(flushed, cause->name, false);
    flush_queues(cause, stream, FOR_QUERY);
}

/* Nothing is sent, since that could make the answer untrue. */
void flush_note_query_done(struct flush_cause *cause, CUstream stream)
{
    struct queue *queue = pool_own_fence.queue;

    OBSERVE(flushed, cause->name, true);
    observer_note_wait();
    if (!queue || !is_own(queue))
        return;
    spinlock_lock(&queue->lock);
    note_wait(queue, stream);
    spinlock_unlock(&queue->lock);
}

void flush_with_frees(struct flush_cause *cause, CUstream stream)
{
    OBSERVE(flushed, cause->name, false);
    flush_queues(cause, stream, FOR_FREES);
}

void flush_to_change_stream(void)
{
    flush_queues(NULL, NO_STREAM, FOR_NEW_STREAM);
}

void flush_queue(struct flush_cause *cause, struct queue *queue)
{
    execute_until(cut(queue, cause, NO_STREAM, FOR_CALL), true);
}

SLOW_PATH void flush_fence(struct flush_cause *cause, struct fence fence)
{
    if (!fence.queue || fence_is_reached(fence))
        return;
    cut(fence.queue, cause, NO_STREAM, FOR_CALL);
    execute_until(fence, false);
}

void flush_for_timer(struct flush_cause *cause, CUstream stream)
{
    OBSERVE(flushed, cause->name, false);
    builder_note_timer_started();
    flush_queues(cause, stream, FOR_TIMER);
}

static struct fence send_by_worker(struct queue *queue, struct flush_cause *cause,
                                   enum occasion occasion)
{
    struct fence fence = cut(queue, cause, NO_STREAM, occasion);

    spinlock_lock(&queue->lock);
    ring_post(&queue->ring);
    spinlock_unlock(&queue->lock);
    worker_wake(queue);
    return fence;
}

struct fence flush_in_background(struct queue *queue, struct flush_cause *cause)
{
    return send_by_worker(queue, cause, FOR_CALL);
}

bool flush_fence_unless_blocked(struct flush_cause *cause, struct fence fence)
{
    if (!fence.queue || fence_is_reached(fence) || is_own(fence.queue)) {
        flush_fence(cause, fence);
        return true;
    }
    flush_in_background(fence.queue, cause);
    return worker_await(fence, BLOCKED_AFTER_NS);
}

bool flush_release_frees(struct flush_cause *cause)
{
    bool any = false;

    for (unsigned i = 0; i < pool_count(); i++) {
        if (!held_frees_are_empty(&pool_queue(i)->frees)) {
            worker_await(send_by_worker(pool_queue(i), cause, FOR_FREES), BLOCKED_AFTER_NS);
            any = true;
        }
    }
    return any;
}

void flush_by_workers(void)
{
    for (unsigned i = 0; i < pool_count(); i++)
        if (!ring_is_empty(&pool_queue(i)->ring))
            worker_await(flush_in_background(pool_queue(i), NULL), BLOCKED_AFTER_NS);
}

static void await_lock_holders(void)
{
    for (unsigned i = 0; i < pool_count(); i++) {
        spinlock_lock(&pool_queue(i)->lock);
        spinlock_unlock(&pool_queue(i)->lock);
    }
}

void flush_begin_bypass(enum reason reason)
{
    bypass_begin(reason);
    await_lock_holders();
    builder_keep_off();
    builder_allow();
}

static void enter_pause(void)
{
    mutex_lock(&pause_lock);
    context_borrow();
}

static bool holds_any(struct queue *queue, launch_filter *matches, const void *subject)
{
    spinlock_lock(&queue->lock);

    bool holds = ring_holds(&queue->ring, matches, subject);

    spinlock_unlock(&queue->lock);
    return holds;
}

void flush_launches(struct flush_cause *cause, launch_filter *matches, const void *subject)
{
    for (unsigned i = 0; i < pool_count(); i++)
        if (holds_any(pool_queue(i), matches, subject))
            execute_until(cut(pool_queue(i), cause, NO_STREAM, FOR_CALL), false);
}

void flush_and_pause(struct flush_cause *cause, launch_filter *matches, const void *subject)
{
    flush_begin_bypass(REASON_THREADS);
    if (matches)
        flush(cause, NO_STREAM);
    else
        flush_with_frees(cause, ALL_STREAMS);
    flush_by_workers();
    if (matches)
        flush_launches(cause, matches, subject);
    /* Another thread's holds_any() may still be reading a launch that has just been sent, whose
     * configuration the pause may free. */
    await_lock_holders();
    enter_pause();
}

void flush_pause_only(void)
{
    flush_begin_bypass(REASON_THREADS);
    enter_pause();
}

void flush_resume_but_bypass(void)
{
    context_restore();
    mutex_unlock(&pause_lock);
}

void flush_resume(void)
{
    flush_resume_but_bypass();
    bypass_end(REASON_THREADS);
}
