#include "shim/submit/pool.h"

#include <sys/mman.h>

#include "shim/graph/cache.h"
#include "shim/report/knobs.h"
#include "shim/report/log.h"
#include "shim/state/driver.h"
#include "shim/submit/worker.h"
#include "util/cpus.h"

_Thread_local struct fence pool_own_fence;

static struct {
    struct mutex lock;
    _Atomic unsigned count; /* publishes the entries before it */
    struct queue *queues[MAX_QUEUES];
} pool = {.lock = MUTEX(LOCK_POOL)};

unsigned pool_count(void)
{
    return pool.count;
}

struct queue *pool_queue(unsigned index)
{
    return pool.queues[index];
}

static struct queue *add_queue(void)
{
    /* Mapped, so that a ring takes memory only as it is used. */
    struct queue *queue =
        mmap(NULL, sizeof *queue, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool has_worker =
        knobs.thread == THREAD_AUTO ? cpus_can_spare(pool.count + 1) : knobs.thread != THREAD_OFF;

    if (queue == MAP_FAILED)
        return NULL;
    queue->lock.rank = LOCK_QUEUE;
    queue->submit_lock.rank = LOCK_SUBMIT;
    policy_init(&queue->policy, &knobs, has_worker, clock_ns);
    if (!worker_start(queue)) {
        munmap(queue, sizeof *queue);
        return NULL;
    }
    pool.queues[pool.count] = queue;
    pool.count++;
    return queue;
}

bool pool_start(void)
{
    cache_init(&graph_cache, (uint64_t)knobs.cache_mb << 20, knobs.warmup);

    const struct queue *first = add_queue();

    if (first)
        log_info("held work is sent by its callers%s",
                 first->policy.has_worker ? " or by our thread" : "");
    return first != NULL;
}

/* Fails if the queue holds work. */
static bool assign(struct queue *queue, const struct stream_state *stream)
{
    locks_assert_held(LOCK_POOL);
    spinlock_lock(&queue->lock);

    bool is_empty = ring_is_empty(&queue->ring);

    if (is_empty) {
        queue_cut(queue);
        atomic_store_explicit(&queue->stream, stream->key.stream, memory_order_relaxed);
        atomic_store_explicit(&queue->context, stream->key.context, memory_order_relaxed);
        atomic_store_explicit(&queue->device, stream->device, memory_order_relaxed);
        atomic_store_explicit(&queue->is_blocking, stream->is_blocking, memory_order_relaxed);
    }
    spinlock_unlock(&queue->lock);
    return is_empty;
}

/* In the order that disturbs other threads least. */
static struct queue *find_spare(const struct stream_state *stream)
{
    struct queue *own = pool_own_fence.queue;

    if (own && own->last_thread == THIS_THREAD && assign(own, stream))
        return own;
    for (unsigned i = 0; i < pool.count; i++)
        if (!pool.queues[i]->stream && assign(pool.queues[i], stream))
            return pool.queues[i];

    struct queue *added = pool.count < MAX_QUEUES ? add_queue() : NULL;

    if (added && assign(added, stream))
        return added;
    for (unsigned i = 0; i < pool.count; i++)
        if (pool.queues[i]->worker_state == WORKER_ASLEEP && assign(pool.queues[i], stream))
            return pool.queues[i];
    return NULL;
}

static struct queue *find_or_assign(struct stream_key key, enum reason *why_not)
{
    struct stream_state stream;

    *why_not = REASON_FIRST_LAUNCH;
    if (!streams_find(key, &stream))
        return NULL;
    *why_not = stream.can_hold ? REASON_THREADS : REASON_STREAM;
    if (!stream.can_hold)
        return NULL;
    for (unsigned i = 0; i < pool.count; i++)
        if (stream_keys_match(queue_stream(pool.queues[i]), key))
            return pool.queues[i];
    return find_spare(&stream);
}

struct queue *pool_acquire(struct stream_key stream, enum reason *why_not)
{
    mutex_lock(&pool.lock);

    struct queue *queue = find_or_assign(stream, why_not);

    mutex_unlock(&pool.lock);
    return queue;
}

bool pool_release(CUcontext context, CUstream stream)
{
    bool is_released = true;

    mutex_lock(&pool.lock);
    for (unsigned i = 0; i < pool.count; i++) {
        struct stream_key served = queue_stream(pool.queues[i]);

        if (served.stream && (served.context == context || served.stream == stream))
            is_released &= assign(pool.queues[i], &(struct stream_state){0});
    }
    mutex_unlock(&pool.lock);
    return is_released;
}

bool pool_precedes(const struct queue *queue, CUstream stream)
{
    struct stream_key served = queue_stream(queue);
    struct stream_state other;

    if (stream == CU_STREAM_LEGACY)
        return atomic_load_explicit(&queue->is_blocking, memory_order_relaxed) &&
               served.context == driver_current_context();
    if (served.stream != CU_STREAM_LEGACY)
        return served.stream == stream;
    /* A per-thread stream is not known, and is blocking. */
    return !streams_find((struct stream_key){served.context, stream}, &other) || other.is_blocking;
}
