#include "shim/queue/ring.h"

enum {
    CLAIM_AHEAD = 16 * CACHE_LINE,
    LARGEST_OP = KERNEL_MAX_ARGS_SIZE + 2 * CACHE_LINE,
};

static struct op *op_at(struct ring *ring, uint64_t position)
{
    return (struct op *)(ring->bytes + position % RING_SIZE);
}

/* For the largest operation, and as much again lost at the end of the ring. */
bool ring_has_room(struct ring *ring)
{
    uint64_t end = ring_head(ring) + 2 * (uint64_t)LARGEST_OP;

    if (end - ring->known_tail > RING_SIZE)
        ring->known_tail = ring_tail(ring);
    return end - ring->known_tail <= RING_SIZE;
}

struct op *ring_reserve(struct ring *ring, enum op_kind kind, uint32_t data_size)
{
    uint32_t size = (uint32_t)(sizeof(struct op) + data_size + CACHE_LINE - 1) & -CACHE_LINE;
    uint64_t head = ring_head(ring);
    uint32_t until_end = RING_SIZE - head % RING_SIZE;

    if (size > until_end) {
        *op_at(ring, head) = (struct op){.size = until_end, .kind = OP_WRAP};
        head += until_end;
    }

    struct op *op = op_at(ring, head);

    op->size = size;
    op->data_size = (uint16_t)data_size;
    op->kind = (uint8_t)kind;
    op->ends_batch = false;
    return op;
}

void ring_commit(struct ring *ring, struct op *op)
{
    uint64_t head = ring_head(ring);

    if (op != op_at(ring, head))
        head += op_at(ring, head)->size;
    head += op->size;
    atomic_store_explicit(&ring->head, head, memory_order_relaxed);
    ring->open = op;
    /* The reader had these lines last. Claim them now, or the next lock will wait for them. */
    for (uint32_t ahead = 0; ahead < op->size && ahead < CLAIM_AHEAD; ahead += CACHE_LINE)
        __asm__("prefetchw %0"
                :
                : "m"(*(char *)op_at(ring, head + CLAIM_AHEAD - CACHE_LINE - ahead)));
}

void ring_close_batch(struct ring *ring)
{
    if (!ring->open)
        return;
    ring->open->ends_batch = true;
    ring->open = NULL;
    ring->ready = ring_head(ring);
}

void ring_post(struct ring *ring)
{
    atomic_store_explicit(&ring->posted, ring->ready, memory_order_release);
}

bool ring_holds(struct ring *ring, config_filter *matches, const void *subject)
{
    for (uint64_t at = ring_tail(ring); at < ring_head(ring); at += op_at(ring, at)->size)
        if (op_at(ring, at)->kind == OP_KERNEL && matches(op_at(ring, at)->kernel.config, subject))
            return true;
    return false;
}

void ring_read_batch(struct ring *ring, struct batch *batch)
{
    uint64_t position = ring_tail(ring);
    const struct op *op;

    batch->count = 0;
    batch->launches = 0;
    do {
        op = op_at(ring, position);
        position += op->size;
        if (op->kind != OP_WRAP)
            batch->ops[batch->count++] = op;
        batch->launches += op->kind == OP_KERNEL;
    } while (!op->ends_batch);
    batch->mode = op->mode;
    batch->reason = op->reason;
    batch->end = position;
}

void ring_release(struct ring *ring, const struct batch *batch)
{
    atomic_store_explicit(&ring->tail, batch->end, memory_order_release);
}
