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
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t posted;
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t tail;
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

static inline bool ring_is_empty(const struct ring *ring)
{
    return ring_tail(ring) >= ring_head(ring);
}

/* For the writer. A reservation needs room, and may be abandoned. */
bool ring_has_room(struct ring *ring);
struct op *ring_reserve(struct ring *ring, enum op_kind kind, uint32_t data_size);
void ring_commit(struct ring *ring, struct op *op);
void ring_close_batch(struct ring *ring);
void ring_post(struct ring *ring);

/* For the writer: whether any launch that has not been sent has such a configuration. */
bool ring_holds(struct ring *ring, config_filter *matches, const void *subject);

/* For the reader. The batch at the tail is read into `batch->ops`, sent, and then released. */
void ring_read_batch(struct ring *ring, struct batch *batch);
void ring_release(struct ring *ring, const struct batch *batch);
