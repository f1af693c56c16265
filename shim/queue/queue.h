/* The ring that holds operations, in one order for all threads.
 *
 *     tail <= ready <= head
 *
 * Callers write at `head`, under the queue lock. Up to `ready` the batches are complete. Whoever
 * has the baton sends them from `tail`. The worker watches `posted`, a copy of `ready` on a
 * cache line of its own, so it disturbs the callers once a batch, not once a launch.
 *
 * The queue lock also guards all else that a caller needs in order to hold: the gate, the pace,
 * the lanes and the configurations. It is never held across a driver call. */
#pragma once

#include "shim/queue/op.h"
#include "util/spin.h"

enum {
    RING_SIZE = 1 << 20,
    BATCH_MAX_BYTES = RING_SIZE / 4,
};

struct queue { // NOLINT(clang-analyzer-optin.performance.Padding): it keeps the writers apart
    _Alignas(CACHE_LINE) atomic_bool lock;
    unsigned char *ring;
    _Atomic uint64_t head;
    uint64_t ready;
    uint64_t known_tail;             /* spares the callers a look at the worker's cache line */
    struct op *open;                 /* the last operation, if its batch goes on */
    const struct stream_state *lane; /* of the last operation */
    _Atomic uint64_t lane_since;     /* where the run of operations on that lane began */
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t posted;
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t tail;
};

extern struct queue queue;

bool queue_create(void);

/* False if the lock stays taken, as when a signal handler has interrupted its holder. */
bool queue_is_usable(void);

static inline void queue_lock(void)
{
    spin_lock(&queue.lock);
}

static inline void queue_unlock(void)
{
    spin_unlock(&queue.lock);
}

static inline uint64_t queue_head(void)
{
    return atomic_load_explicit(&queue.head, memory_order_relaxed);
}

/* Acquire: the driver calls for everything before the tail have returned. */
static inline uint64_t queue_tail(void)
{
    return atomic_load_explicit(&queue.tail, memory_order_acquire);
}

static inline bool queue_has_one_lane(void)
{
    return atomic_load_explicit(&queue.lane_since, memory_order_relaxed) <= queue_tail();
}

/* With the lock. A reservation is NULL if there is no room, and may be abandoned. */
bool queue_has_room(void);
struct op *queue_reserve(enum op_kind kind, uint32_t data_size);
void queue_commit(struct op *op);
void queue_close_batch(enum reason reason, bool is_generic);
void queue_post(void);

/* With the lock: whether work on `stream`, in `context`, has to wait for anything in the ring. */
bool queue_precedes(CUcontext context, CUstream stream);

/* With the baton. The batch at the tail is read, sent, and then released. */
void queue_read_batch(struct batch *batch);
void queue_release(const struct batch *batch);
