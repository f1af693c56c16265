#include "shim/queue/queue.h"

#include <stdlib.h>

enum {
    CLAIM_AHEAD = 16 * CACHE_LINE
};

struct queue queue;

static struct op *op_at(uint64_t position)
{
    return (struct op *)(queue.ring + position % RING_SIZE);
}

bool queue_create(void)
{
    queue.ring = aligned_alloc(CACHE_LINE, RING_SIZE);
    return queue.ring != NULL;
}

bool queue_is_usable(void)
{
    for (unsigned attempts = 0; attempts < NAPS; spin_back_off(&attempts))
        if (!queue.lock)
            return true;
    return false;
}

/* For the largest operation, and as much again lost at the end of the ring. */
bool queue_has_room(void)
{
    uint64_t end = queue_head() + 2 * (uint64_t)(KERNEL_MAX_ARGS_SIZE + 2 * CACHE_LINE);

    if (end - queue.known_tail > RING_SIZE)
        queue.known_tail = queue_tail();
    return end - queue.known_tail <= RING_SIZE;
}

struct op *queue_reserve(enum op_kind kind, uint32_t data_size)
{
    uint32_t size = (uint32_t)(sizeof(struct op) + data_size + CACHE_LINE - 1) & -CACHE_LINE;
    uint64_t head = queue_head();
    uint32_t until_end = RING_SIZE - head % RING_SIZE;

    if (!queue_has_room())
        return NULL;
    if (size > until_end) {
        *op_at(head) = (struct op){.size = until_end, .kind = OP_WRAP};
        head += until_end;
    }

    struct op *op = op_at(head);

    op->size = size;
    op->data_size = (uint16_t)data_size;
    op->kind = (uint8_t)kind;
    op->ends_batch = false;
    return op;
}

void queue_commit(struct op *op)
{
    uint64_t head = queue_head();

    if (op->lane != queue.lane) {
        queue.lane = op->lane;
        atomic_store_explicit(&queue.lane_since, head, memory_order_relaxed);
    }
    if (op != op_at(head))
        head += op_at(head)->size;
    head += op->size;
    atomic_store_explicit(&queue.head, head, memory_order_relaxed);
    queue.open = op;
    /* The worker read these lines last. Claim them now, or taking the lock will wait for them.
     */
    for (uint32_t ahead = 0; ahead < op->size && ahead < CLAIM_AHEAD; ahead += CACHE_LINE)
        __asm__("prefetchw %0" : : "m"(*(char *)op_at(head + CLAIM_AHEAD - CACHE_LINE - ahead)));
}

void queue_close_batch(enum reason reason, bool is_generic)
{
    if (!queue.open)
        return;
    queue.open->ends_batch = true;
    queue.open->reason = (uint8_t)reason;
    queue.open->is_generic = is_generic;
    queue.open = NULL;
    queue.ready = queue_head();
}

void queue_post(void)
{
    /* Release: the worker reads the batches without the lock. */
    atomic_store_explicit(&queue.posted, queue.ready, memory_order_release);
}

bool queue_precedes(CUcontext context, CUstream stream)
{
    for (uint64_t at = queue_tail(); at < queue_head(); at += op_at(at)->size)
        if (op_at(at)->kind != OP_WRAP && streams_are_ordered(op_at(at)->lane, context, stream))
            return true;
    return false;
}

void queue_read_batch(struct batch *batch)
{
    uint64_t position = queue_tail();
    const struct op *op;

    batch->count = 0;
    batch->launches = 0;
    do {
        op = op_at(position);
        position += op->size;
        if (op->kind != OP_WRAP)
            batch->ops[batch->count++] = op;
        batch->launches += op->kind == OP_KERNEL;
    } while (!op->ends_batch);
    batch->lane = op->lane;
    batch->reason = op->reason;
    batch->is_generic = op->is_generic;
    batch->end = position;
}

void queue_release(const struct batch *batch)
{
    atomic_store_explicit(&queue.tail, batch->end, memory_order_release);
}
