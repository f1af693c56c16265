#include "shim/queue/ring.h"

#include <sys/param.h>

#include "util/claim.h"
#include "util/inlining.h"

enum {
    LARGEST_OP = KERNEL_MAX_ARGS_SIZE + 2 * CACHE_LINE,
};

static struct op *op_at(struct ring *ring, uint64_t position)
{
    return (struct op *)(ring->bytes + position % RING_SIZE);
}

/* For two of the largest operations, and as much again lost at the end of the ring. */
bool ring_has_room(struct ring *ring)
{
    uint64_t end = ring_head(ring) + 3 * (uint64_t)LARGEST_OP;

    if (UNLIKELY(end - ring->known_tail > RING_SIZE))
        ring->known_tail = ring_tail(ring);
    return end - ring->known_tail <= RING_SIZE;
}

struct op *ring_reserve(struct ring *ring, enum op_kind kind, unsigned slot, uint32_t data_size)
{
    uint32_t size = (uint32_t)(sizeof(struct op) + data_size + CACHE_LINE - 1) & -CACHE_LINE;
    uint64_t head = ring_head(ring);
    uint32_t until_end = RING_SIZE - head % RING_SIZE;

    if (UNLIKELY(size > until_end)) {
        *op_at(ring, head) = (struct op){.size = until_end, .kind = OP_WRAP, .slot = NO_SLOT};
        head += until_end;
    }

    struct op *op = op_at(ring, head);

    op->size = size;
    op->data_size = (uint16_t)data_size;
    op->kind = (uint8_t)kind;
    op->slot = (uint8_t)slot;
    op->ends_batch = false;
    return op;
}

void ring_commit(struct ring *ring, struct op *op)
{
    uint64_t head = ring_head(ring);

    if (UNLIKELY(op != op_at(ring, head)))
        head += op_at(ring, head)->size;
    head += op->size;
    atomic_store_explicit(&ring->head, head, memory_order_relaxed);
    ring->open = op;
    ring->head_count++;
    ring->claimed = claim_ahead(ring->bytes, RING_SIZE, head, ring->claimed);
}

void ring_close_batch(struct ring *ring)
{
    if (!ring->open)
        return;
    ring->open->ends_batch = true;
    ring->open = NULL;
    ring->ready = ring_head(ring);
    ring->ready_count = ring->head_count;
}

/* Moves `position` past the operation. */
static struct op *next_op(struct ring *ring, uint64_t *position)
{
    struct op *op;

    do {
        op = op_at(ring, *position);
        *position += op->size;
    } while (op->kind == OP_WRAP);
    return op;
}

void ring_read_open(struct ring *ring, const struct op **ops)
{
    for (uint64_t position = ring->ready; position < ring_head(ring);)
        *ops++ = next_op(ring, &position);
}

void ring_close_front(struct ring *ring, uint32_t count)
{
    for (uint32_t left = count; left > 0; left--)
        next_op(ring, &ring->ready)->ends_batch = left == 1;
    ring->ready_count += count;
    if (ring_open_count(ring) == 0)
        ring->open = NULL;
}

bool ring_lags(struct ring *ring, uint64_t count, uint32_t limit)
{
    if (count > ring->known_tail_count + limit)
        ring->known_tail_count = atomic_load_explicit(&ring->tail_count, memory_order_relaxed);
    return count > ring->known_tail_count + limit;
}

void ring_post(struct ring *ring)
{
    atomic_store_explicit(&ring->posted, ring->ready, memory_order_release);
}

void ring_restart_if_empty(struct ring *ring)
{
    uint64_t start = roundup(ring_head(ring), (uint64_t)RING_SIZE);

    if (!ring_is_empty(ring))
        return;
    ring->ready = ring->known_tail = start;
    atomic_store_explicit(&ring->tail, start, memory_order_release);
    atomic_store_explicit(&ring->head, start, memory_order_relaxed);
}

bool ring_holds(struct ring *ring, launch_filter *matches, const void *subject)
{
    for (uint64_t at = ring_tail(ring); at < ring_head(ring); at += op_at(ring, at)->size)
        if (op_at(ring, at)->kind == OP_KERNEL && matches(op_at(ring, at), subject))
            return true;
    return false;
}

bool ring_holds_slot(struct ring *ring, unsigned slot)
{
    for (uint64_t position = ring_tail(ring); position < ring_head(ring);)
        if (next_op(ring, &position)->slot == slot)
            return true;
    return false;
}

void ring_read_batch(struct ring *ring, struct batch *batch)
{
    uint64_t position = ring_tail(ring);
    uint32_t count = 0;
    uint32_t launches = 0;
    unsigned kinds = 0;
    unsigned slots = 0;
    const struct op *op;

    do {
        op = next_op(ring, &position);
        batch->ops[count++] = op;
        launches += op->kind == OP_KERNEL;
        kinds |= 1U << op->kind;
        slots |= 1U << op->slot;
    } while (!op->ends_batch);
    batch->count = count;
    batch->launches = launches;
    batch->is_mixed = kinds >> OP_RECORD || slots != 1U << op->slot;
    batch->mode = op->mode;
    batch->reason = op->reason;
    batch->end = position;
}

void ring_release(struct ring *ring, const struct batch *batch)
{
    /* Relaxed, and no locked addition: there is one reader, and nothing is read through it. */
    uint64_t count = atomic_load_explicit(&ring->tail_count, memory_order_relaxed);

    atomic_store_explicit(&ring->tail_count, count + batch->count, memory_order_relaxed);
    atomic_store_explicit(&ring->tail, batch->end, memory_order_release);
}
