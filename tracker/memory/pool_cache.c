#include "tracker/memory/pool_cache.h"

#include <stdlib.h>

#include "util/hash.h"

static size_t first_slot(uint64_t base)
{
    return hash_mix(0, base) % POOL_CACHE_SLOTS;
}

/* The slot that has `base`, or else the free one where it belongs. */
static uint16_t *find_slot(struct pool_cache *pool_cache, uint64_t base)
{
    size_t at = first_slot(base);

    while (pool_cache->slots[at] && pool_cache->young[pool_cache->slots[at] - 1].base != base)
        at = (at + 1) % POOL_CACHE_SLOTS;
    return &pool_cache->slots[at];
}

void pool_cache_add(struct pool_cache *pool_cache, struct allocations *table,
                    const struct allocation *made)
{
    if (pool_cache->count == POOL_CACHE_SIZE)
        pool_cache_empty(pool_cache, table);

    uint16_t *slot = find_slot(pool_cache, made->base);

    if (*slot == 0)
        *slot = (uint16_t)++pool_cache->count;

    struct allocation *young = &pool_cache->young[*slot - 1];

    *young = *made;
    young->generation = ++table->generation;
    young->live = true;
}

bool pool_cache_free(struct pool_cache *pool_cache, uint64_t base, uint64_t generation,
                     const struct moment *when)
{
    uint16_t slot = *find_slot(pool_cache, base);
    struct allocation *young = slot ? &pool_cache->young[slot - 1] : NULL;

    if (!young || !young->live || young->generation > generation)
        return false;
    young->live = false;
    young->freed = *when;
    pool_cache->frees++;
    return true;
}

static int compare_generations(const void *first, const void *second)
{
    uint64_t a = ((const struct allocation *)first)->generation;
    uint64_t b = ((const struct allocation *)second)->generation;

    return (a > b) - (a < b);
}

/* Every taken slot lies in the unbroken run that follows its base's first slot. */
static void clear_slots_from(struct pool_cache *pool_cache, size_t at)
{
    for (; pool_cache->slots[at]; at = (at + 1) % POOL_CACHE_SLOTS)
        pool_cache->slots[at] = 0;
}

void pool_cache_empty(struct pool_cache *pool_cache, struct allocations *table)
{
    /* Where they overlap, the newer must come later. */
    if (pool_cache->count > 1)
        qsort(pool_cache->young, pool_cache->count, sizeof *pool_cache->young, compare_generations);
    for (uint32_t i = 0; i < pool_cache->count; i++) {
        clear_slots_from(pool_cache, first_slot(pool_cache->young[i].base));
        allocations_adopt(table, &pool_cache->young[i]);
    }
    pool_cache->count = 0;
}
