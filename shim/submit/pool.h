/* The queues, and which stream each serves.
 *
 * A thread's calls reach the driver in its own order, so it holds work on one stream at a time. A
 * few queues therefore serve any number of streams: a stream has one while it is being launched on,
 * and a thread that moves on takes its empty queue along. Any thread may call these. */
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

/* Takes away the empty queues of a context or of a stream; the other is NULL. Returns false
 * if one was not empty. */
bool pool_release(CUcontext context, CUstream stream);

/* Whether work on `stream`, in this thread's context, must follow what the queue holds. */
bool pool_precedes(const struct queue *queue, CUstream stream);

/* A quick filter for that, which reads nothing that a launch writes. */
static inline bool pool_may_precede(const struct queue *queue, CUstream stream)
{
    CUstream served = queue_stream(queue).stream;

    return served == stream || served == CU_STREAM_LEGACY ||
           (stream == CU_STREAM_LEGACY &&
            atomic_load_explicit(&queue->is_blocking, memory_order_relaxed));
}
