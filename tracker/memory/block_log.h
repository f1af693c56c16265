/* Allocations and frees of blocks that are yet to be entered in their table.
 *
 * A framework reports a block at every operator, by when the table has left the processor's caches.
 * Appending here touches one line, and the entries are then made together. */
#pragma once

#include "tracker/memory/blocks.h"

enum {
    BLOCK_LOG_SIZE = 4096
};

struct block_change {
    uint64_t base;
    uint64_t size : 56; /* 0 for a free */
    uint64_t pool : 8;
};

/* All zero is empty. */
struct block_log {
    uint32_t count;
    struct block_change changes[BLOCK_LOG_SIZE];
};

/* Returns false if it is full. */
static inline bool block_log_append(struct block_log *log, struct block_change change)
{
    if (log->count == BLOCK_LOG_SIZE)
        return false;
    log->changes[log->count++] = change;
    return true;
}

/* Empties it into `blocks`, with no moments. `counts` gains each pool's allocations. */
void block_log_apply(struct block_log *log, struct blocks *blocks, struct allocations *parents,
                     uint64_t counts[POOL_NAMES]);
