#include "shim/submit/execute.h"

#include "shim/state/context.h"
#include "shim/submit/replay.h"
#include "util/inlining.h"

static _Thread_local volatile bool is_waiting;

SHARED_FAST_PATH static void drain(struct fence fence, bool may_wait)
{
    struct queue *queue = fence.queue;
    struct batch batch = {.ops = queue->batch_ops};

    locks_assert_held(LOCK_SUBMIT);
    while (!fence_is_reached(fence)) {
        ring_read_batch(&queue->ring, &batch);
        batch.stream = queue_stream(queue, batch.ops[0]->slot);
        batch.device = atomic_load_explicit(&queue->device, memory_order_relaxed);
        replay_batch(queue, &batch, may_wait);
        ring_release(&queue->ring, &batch);
    }
}

/* Returns false if somebody else has reached the fence meanwhile. */
SLOW_PATH static bool wait_for_submit_lock(struct fence fence, atomic_uint *waiting)
{
    bool has_lock = false;

    is_waiting = true;
    ++*waiting;
    for (unsigned attempts = 0; !has_lock && !fence_is_reached(fence);) {
        spin_back_off(&attempts);
        has_lock = spinlock_try(&fence.queue->submit_lock);
    }
    --*waiting;
    is_waiting = false;
    return has_lock;
}

static void execute_as_caller(struct fence fence, bool may_wait, atomic_uint *waiting)
{
    struct queue *queue = fence.queue;

    if (fence_is_reached(fence) ||
        !(spinlock_try(&queue->submit_lock) || wait_for_submit_lock(fence, waiting)))
        return;
    atomic_store_explicit(&queue->caller_sends, true, memory_order_relaxed);
    context_borrow();
    drain(fence, may_wait);
    context_restore();
    atomic_store_explicit(&queue->caller_sends, false, memory_order_relaxed);
    spinlock_unlock(&queue->submit_lock);
}

SLOW_PATH void execute_until(struct fence fence, bool may_wait)
{
    execute_as_caller(fence, may_wait, &fence.queue->waiters);
}

SLOW_PATH void execute_to_make_room(struct fence fence)
{
    execute_as_caller(fence, true, &fence.queue->stalled);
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
