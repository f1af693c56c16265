/* Keeps short-lived allocations out of the table until somebody looks at it.
 *
 * A program on a caching or stream-ordered allocator makes and frees one for nearly every launch,
 * at the same few addresses. Here each takes the place of the last at its address. That one is
 * forgotten, which is safe since nothing has had the chance to refer to it. */
#pragma once

#include "tracker/memory/allocations.h"

enum {
    POOL_CACHE_SIZE = 4096,
    POOL_CACHE_SLOTS = 2 * POOL_CACHE_SIZE,
};

/* All zero at first. It serves one table. */
struct pool_cache {
    uint64_t frees; /* in all: emptying the cache does not reset it */
    uint32_t count;
    uint16_t slots[POOL_CACHE_SLOTS]; /* by base: 0, or one more than an index of `entries` */
    struct allocation entries[POOL_CACHE_SIZE];
};

/* As allocations_add(). */
void pool_cache_add(struct pool_cache *cache, struct allocations *table,
                    const struct allocation *made);

/* Returns false if no live allocation here starts at `base` and is no newer than `generation`. */
bool pool_cache_free(struct pool_cache *cache, uint64_t base, uint64_t generation,
                     const struct moment *when);

/* Makes room by forgetting those that have been freed. If that is too few, it empties the cache. */
void pool_cache_drop_freed(struct pool_cache *cache, struct allocations *table);

/* Brings the table up to date. Do so before adding to it directly. */
void pool_cache_empty(struct pool_cache *cache, struct allocations *table);
