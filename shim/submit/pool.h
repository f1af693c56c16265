/* The queues, and which streams each serves.
 *
 * A thread's calls reach the driver in its own order, so it holds work in one queue at a time. A
 * few queues therefore serve any number of streams: a stream has one while it is being launched on,
 * and a thread that moves on takes its empty queue along. A stream that is forked from held work
 * joins that work's queue. Any thread may call these. */
#pragma once

#include "shim/submit/queue.h"

enum {
    MAX_QUEUES = 16
};

/* Makes the first queue. Nothing may be held until this has succeeded. */
bool pool_start(void);

/* Queues are only ever added. */
unsigned pool_count(void);
struct queue *pool_queue(unsigned index);

/* The end of the last operation that this thread added. Its queue is NULL if there was none. */
extern _Thread_local struct fence pool_own_fence;

/* Tells the threads apart. */
#define THIS_THREAD ((const void *)&pool_own_fence)

/* The stream's queue, or NULL and why not. Unless its lock is held, it may be taken away again. */
struct queue *pool_acquire(struct stream_key stream, enum reason *why_not);

/* Gives a slot to a stream of the current context. Returns false if it cannot have one. */
bool pool_add_stream(struct queue *queue, CUstream stream);

/* Takes away the slots of a context or of a stream; the other is NULL. Returns false if one still
 * has held work. */
bool pool_release(CUcontext context, CUstream stream);

/* The same for all of the queue's streams but one. */
void pool_keep_only(struct queue *queue, struct stream_key stream);

/* Whether a queue that serves the stream is not empty. */
bool pool_holds_work(CUstream stream);

/* Whether work on `stream`, in this thread's context, must follow what the queue holds. */
bool pool_precedes(const struct queue *queue, CUstream stream);

/* A quick filter for that, which reads nothing that a launch writes. */
static inline bool pool_may_precede(const struct queue *queue, CUstream stream)
{
    FOR_EACH_SLOT (slot, queue_slots(queue)) {
        CUstream served = queue_stream(queue, slot).stream;

        if (served == stream || served == CU_STREAM_LEGACY)
            return true;
    }
    return stream == CU_STREAM_LEGACY && queue_blocking_slots(queue);
}
