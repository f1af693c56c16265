/* A ring of held operations, with one writer and one reader at a time.
 *
 *     tail <= ready <= head        posted <= ready
 *
 * Positions count bytes and never go back. The writer appends at `head`, and up to `ready` the
 * batches are complete. The reader sends them from `tail`. It learns how far it may go from the
 * writer's lock, or without that from `posted`: a copy of `ready` on a cache line of its own, so
 * that a polling reader disturbs the writer once a batch, not once a launch.
 *
 * tests/model checks this protocol. */
#pragma once

#include "shim/queue/op.h"
#include "util/spin.h"

enum {
    RING_SIZE = 1 << 20,
    BATCH_MAX_BYTES = RING_SIZE / 4,
};

struct ring { // NOLINT(clang-analyzer-optin.performance.Padding): it keeps the writers apart
    _Atomic uint64_t head;
    uint64_t ready;
    uint64_t known_tail; /* spares the writer a look at the reader's cache line */
    struct op *open;     /* the last operation, if its batch goes on */

    /* The same three places, counted in operations. */
    uint64_t head_count;
    uint64_t ready_count;
    uint64_t known_tail_count;

    uint64_t claimed; /* see util/claim.h */

    _Alignas(2 * CACHE_LINE) _Atomic uint64_t posted;
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t tail;
    _Atomic uint64_t tail_count;
    _Alignas(2 * CACHE_LINE) unsigned char bytes[RING_SIZE];
};

/* Relaxed: nothing is read through it. A thread that must see another's operation has synchronised
 * with that thread, in the program or through the writer's lock. */
static inline uint64_t ring_head(const struct ring *ring)
{
    return atomic_load_explicit(&ring->head, memory_order_relaxed);
}

/* Acquire: the driver has all that lies before it, and the reader is done with those bytes. */
static inline uint64_t ring_tail(const struct ring *ring)
{
    return atomic_load_explicit(&ring->tail, memory_order_acquire);
}

/* Acquire: the batches before it can be read with no lock. */
static inline uint64_t ring_posted(const struct ring *ring)
{
    return atomic_load_explicit(&ring->posted, memory_order_acquire);
}

/* The tail is read first, so that the ring was really empty at some moment. */
static inline bool ring_is_empty(const struct ring *ring)
{
    uint64_t tail = ring_tail(ring);

    return tail >= ring_head(ring);
}

/* For the writer. */
static inline uint32_t ring_open_count(const struct ring *ring)
{
    return (uint32_t)(ring->head_count - ring->ready_count);
}

/* For the writer. A reservation needs room, and may be abandoned. Once room has been found, as many
 * bytes again as the largest operation has may be added without asking. */
bool ring_has_room(struct ring *ring);
struct op *ring_reserve(struct ring *ring, enum op_kind kind, unsigned slot, uint32_t data_size);
void ring_commit(struct ring *ring, struct op *op);
void ring_close_batch(struct ring *ring);
void ring_post(struct ring *ring);

/* For the writer. If the ring is empty, all positions go on to its start. The reader then has
 * nothing to read, so even the tail is the writer's to move. */
void ring_restart_if_empty(struct ring *ring);

/* For the writer: lists the open batch, and closes it after only `count` of its operations. */
void ring_read_open(struct ring *ring, const struct op **ops);
void ring_close_front(struct ring *ring, uint32_t count);

/* For the writer: whether more than `limit` of the first `count` operations are still unsent. */
bool ring_lags(struct ring *ring, uint64_t count, uint32_t limit);

typedef bool launch_filter(const struct op *launch, const void *subject);

/* For the writer: whether any operation that has not been sent is such a launch, or on that slot.
 */
bool ring_holds(struct ring *ring, launch_filter *matches, const void *subject);
bool ring_holds_slot(struct ring *ring, unsigned slot);

/* For the reader. The batch at the tail is read into `batch->ops`, sent, and then released. */
void ring_read_batch(struct ring *ring, struct batch *batch);
void ring_release(struct ring *ring, const struct batch *batch);
