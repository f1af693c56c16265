/* Allocations and frees of blocks that are yet to be entered in their table.
 *
 * A framework reports a block at every operator, by when the table has left the processor's caches.
 * Appending here touches one line and takes no lock, and the entries are then made together. There
 * is one writer at a time, and one reader, which makes all the other calls. */
#pragma once

#include <stdatomic.h>

#include "tracker/memory/blocks.h"
#include "util/arch.h"
#include "util/inlining.h"

enum {
    BLOCK_LOG_SIZE = 4096,
    BLOCK_LOG_SLOTS = 1024,
    BLOCK_LOG_AHEAD = 8, /* two cache lines */
};

struct block_change {
    uint64_t base;
    uint64_t size; /* 0 for a free */
};

/* All zero is empty, and closed. */
struct block_log {
    _Atomic uint64_t head;
    _Atomic uint64_t limit;
    uint64_t tail;
    struct block_change changes[BLOCK_LOG_SIZE];

    /* The reader's: bases, by their hash. All zero between its calls. */
    uint64_t allocated_later[BLOCK_LOG_SLOTS];
};

/* Returns false if it is full or closed. */
static inline bool block_log_append(struct block_log *log, struct block_change change)
{
    uint64_t head = atomic_load_explicit(&log->head, memory_order_relaxed);

    /* Acquire: the reader is done with that place. Release: it finds the entry written. */
    if (UNLIKELY(head >= atomic_load_explicit(&log->limit, memory_order_acquire)))
        return false;
    log->changes[head % BLOCK_LOG_SIZE] = change;
    atomic_store_explicit(&log->head, head + 1, memory_order_release);
    /* Or the store that begins the next line would hold up the program's next lock. */
    arch_claim_line(&log->changes[(head + BLOCK_LOG_AHEAD) % BLOCK_LOG_SIZE]);
    return true;
}

/* Lets the writer fill all that has been applied. */
static inline void block_log_open(struct block_log *log)
{
    log->limit = log->tail + BLOCK_LOG_SIZE;
}

/* An append that is under way may still succeed. */
static inline void block_log_close(struct block_log *log)
{
    log->limit = 0;
}

static inline bool block_log_is_empty(const struct block_log *log)
{
    return log->head == log->tail;
}

/* How much has been appended since it was opened, or 0 if it is closed. Any thread may ask, and
 * gets a rough answer. */
static inline uint64_t block_log_used(const struct block_log *log)
{
    uint64_t limit = log->limit;

    return limit ? log->head + BLOCK_LOG_SIZE - limit : 0;
}

/* Empties it into `blocks`, with no moments. Returns how many of the changes were allocations. */
uint64_t block_log_apply(struct block_log *log, enum pool_name pool, struct blocks *blocks,
                         struct allocations *parents);
