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

/* With both locks. */
static void set_slot(struct queue *queue, unsigned slot, CUstream stream, bool is_blocking)
{
    unsigned others = ~(1U << slot);

    locks_assert_held(LOCK_POOL);
    locks_assert_held(LOCK_QUEUE);
    atomic_store_explicit(&queue->streams[slot], stream, memory_order_relaxed);
    atomic_store_explicit(&queue->slots, (queue_slots(queue) & others) | (stream ? ~others : 0),
                          memory_order_relaxed);
    atomic_store_explicit(&queue->blocking,
                          (queue_blocking_slots(queue) & others) | (is_blocking ? ~others : 0),
                          memory_order_relaxed);
}

/* Returns false if one of them still has held work, and so stays. */
static bool release_slots(struct queue *queue, unsigned slots)
{
    spinlock_lock(&queue->lock);
    FOR_EACH_SLOT (slot, slots)
        if (!ring_holds_slot(&queue->ring, slot) && !held_frees_are_on(&queue->frees, slot))
            set_slot(queue, slot, NULL, false);
    spinlock_unlock(&queue->lock);
    return (queue_slots(queue) & slots) == 0;
}

/* Makes it the queue's only stream. Fails if the queue holds work. */
static bool assign(struct queue *queue, const struct stream_state *stream)
{
    spinlock_lock(&queue->lock);

    bool is_empty = ring_is_empty(&queue->ring) && held_frees_are_empty(&queue->frees);

    if (is_empty) {
        queue_cut(queue);
        FOR_EACH_SLOT (slot, queue_slots(queue))
            set_slot(queue, slot, NULL, false);
        atomic_store_explicit(&queue->context, stream->key.context, memory_order_relaxed);
        atomic_store_explicit(&queue->device, stream->device, memory_order_relaxed);
        queue->priority = stream->priority;
        set_slot(queue, 0, stream->key.stream, stream->is_blocking);
    }
    spinlock_unlock(&queue->lock);
    return is_empty;
}

static struct queue *find_serving(struct stream_key key)
{
    for (unsigned i = 0; i < pool.count; i++)
        if (queue_find(pool.queues[i], key) != NO_SLOT)
            return pool.queues[i];
    return NULL;
}

/* In the order that disturbs other threads least. */
static struct queue *find_spare(const struct stream_state *stream)
{
    struct queue *own = pool_own_fence.queue;

    if (own && own->last_thread == THIS_THREAD && assign(own, stream))
        return own;
    for (unsigned i = 0; i < pool.count; i++)
        if (!queue_slots(pool.queues[i]) && assign(pool.queues[i], stream))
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

    struct queue *serving = find_serving(key);

    return serving ? serving : find_spare(&stream);
}

struct queue *pool_acquire(struct stream_key stream, enum reason *why_not)
{
    mutex_lock(&pool.lock);

    struct queue *queue = find_or_assign(stream, why_not);

    mutex_unlock(&pool.lock);
    return queue;
}

/* A graph's nodes all get its origin's priority, and nothing in a queue knows of the order between
 * the legacy stream and a blocking one. */
static bool may_share(const struct queue *queue, const struct stream_state *stream)
{
    bool would_be_ordered =
        stream->key.stream == CU_STREAM_LEGACY
            ? queue_blocking_slots(queue) != 0
            : stream->is_blocking && queue_find_handle(queue, CU_STREAM_LEGACY) != NO_SLOT;

    return stream->can_hold && queue_stream(queue, 0).context == stream->key.context &&
           queue->priority == stream->priority && !would_be_ordered;
}

/* A stream that another thread is busy with stays where it is. */
static bool leave_queue(struct stream_key key)
{
    struct queue *queue = find_serving(key);

    return !queue || ((queue->last_thread == THIS_THREAD || queue->worker_state == WORKER_ASLEEP) &&
                      release_slots(queue, 1U << queue_find(queue, key)));
}

bool pool_add_stream(struct queue *queue, CUstream stream)
{
    struct stream_key key = {driver_current_context(), stream};
    struct stream_state state;

    mutex_lock(&pool.lock);

    unsigned slot = (unsigned)__builtin_ctz(~queue_slots(queue));
    bool is_added = slot < STREAM_SLOTS && queue->last_thread == THIS_THREAD &&
                    queue_find(queue, key) == NO_SLOT && streams_find(key, &state) &&
                    may_share(queue, &state) && leave_queue(key);

    if (is_added) {
        spinlock_lock(&queue->lock);
        set_slot(queue, slot, stream, state.is_blocking);
        spinlock_unlock(&queue->lock);
    }
    mutex_unlock(&pool.lock);
    return is_added;
}

bool pool_release(CUcontext context, CUstream stream)
{
    bool is_released = true;

    mutex_lock(&pool.lock);
    for (unsigned i = 0; i < pool.count; i++) {
        struct queue *queue = pool.queues[i];
        unsigned slot = queue_find_handle(queue, stream);

        if (context && queue_stream(queue, 0).context == context)
            is_released &= release_slots(queue, queue_slots(queue));
        else if (slot != NO_SLOT)
            is_released &= release_slots(queue, 1U << slot);
    }
    mutex_unlock(&pool.lock);
    return is_released;
}

void pool_keep_only(struct queue *queue, struct stream_key stream)
{
    mutex_lock(&pool.lock);
    release_slots(queue, queue_slots(queue) & ~(1U << queue_find(queue, stream)));
    mutex_unlock(&pool.lock);
}

bool pool_holds_work(CUstream stream)
{
    for (unsigned i = 0; i < pool_count(); i++)
        if (queue_find_handle(pool_queue(i), stream) != NO_SLOT &&
            !ring_is_empty(&pool_queue(i)->ring))
            return true;
    return false;
}

bool pool_precedes(const struct queue *queue, CUstream stream)
{
    CUcontext context = queue_stream(queue, 0).context;
    struct stream_state other;

    if (stream == CU_STREAM_LEGACY)
        return queue_blocking_slots(queue) && context == driver_current_context();
    if (queue_find_handle(queue, stream) != NO_SLOT)
        return true;
    /* A per-thread stream is not known, and is blocking. */
    return queue_find_handle(queue, CU_STREAM_LEGACY) != NO_SLOT &&
           (!streams_find((struct stream_key){context, stream}, &other) || other.is_blocking);
}
