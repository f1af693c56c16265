/* Allocations and frees of blocks that are yet to be entered in their table.
 *
 * A framework reports a block at every operator, by when the table has left the processor's caches.
 * Appending here touches one line, and the entries are then made together. */
#pragma once

#include "tracker/memory/blocks.h"
#include "util/inlining.h"

enum {
    BLOCK_LOG_SIZE = 4096,
    POOL_BITS = 8,
};

struct block_change {
    uint64_t base;
    /* One word, since writing a bit-field would read the log's cold line first. 0 for a free. */
    uint64_t size_and_pool;
};

static inline struct block_change block_change_of(uint64_t base, uint64_t size, enum pool_name pool)
{
    return (struct block_change){base, size << POOL_BITS | pool};
}

static inline uint64_t block_change_size(struct block_change change)
{
    return change.size_and_pool >> POOL_BITS;
}

static inline enum pool_name block_change_pool(struct block_change change)
{
    return change.size_and_pool % (1 << POOL_BITS);
}

/* All zero is empty. */
struct block_log {
    uint32_t count;
    struct block_change changes[BLOCK_LOG_SIZE];
};

/* Returns false if it is full. */
static inline bool block_log_append(struct block_log *log, struct block_change change)
{
    if (UNLIKELY(log->count == BLOCK_LOG_SIZE))
        return false;
    log->changes[log->count++] = change;
    return true;
}

/* Empties it into `blocks`, with no moments. `counts` gains each pool's allocations. */
void block_log_apply(struct block_log *log, struct blocks *blocks, struct allocations *parents,
                     uint64_t counts[POOL_NAMES]);
