#include "tracker/memory/pool_cache.h"

#include <stdlib.h>
#include <string.h>

#include "util/hash.h"
#include "util/inlining.h"

static size_t first_slot(uint64_t base)
{
    return hash_mix(0, base) % POOL_CACHE_SLOTS;
}

/* The slot that has `base`, or else the free one where it belongs. */
static uint16_t *find_slot(struct pool_cache *cache, uint64_t base)
{
    size_t at = first_slot(base);

    while (cache->slots[at] && cache->entries[cache->slots[at] - 1].base != base)
        at = (at + 1) % POOL_CACHE_SLOTS;
    return &cache->slots[at];
}

void pool_cache_add(struct pool_cache *cache, struct allocations *table,
                    const struct allocation *made)
{
    if (cache->count == POOL_CACHE_SIZE)
        pool_cache_empty(cache, table);

    uint16_t *slot = find_slot(cache, made->base);

    if (*slot == 0)
        *slot = (uint16_t)++cache->count;

    struct allocation *entry = &cache->entries[*slot - 1];

    *entry = *made;
    entry->generation = ++table->generation;
    entry->live = true;
}

bool pool_cache_free(struct pool_cache *cache, uint64_t base, uint64_t generation,
                     const struct moment *when)
{
    uint16_t slot = *find_slot(cache, base);
    struct allocation *entry = slot ? &cache->entries[slot - 1] : NULL;

    if (!entry || !entry->live || entry->generation > generation)
        return false;
    entry->live = false;
    entry->freed = *when;
    cache->frees++;
    return true;
}

SLOW_PATH void pool_cache_drop_freed(struct pool_cache *cache, struct allocations *table)
{
    uint32_t kept = 0;

    memset(cache->slots, 0, sizeof cache->slots);
    for (uint32_t i = 0; i < cache->count; i++) {
        if (!cache->entries[i].live)
            continue;
        cache->entries[kept] = cache->entries[i];
        *find_slot(cache, cache->entries[i].base) = (uint16_t)(kept + 1);
        kept++;
    }
    cache->count = kept;
    if (kept > POOL_CACHE_SIZE / 4 * 3)
        pool_cache_empty(cache, table);
}

static int compare_generations(const void *first, const void *second)
{
    uint64_t a = ((const struct allocation *)first)->generation;
    uint64_t b = ((const struct allocation *)second)->generation;

    return (a > b) - (a < b);
}

/* Every taken slot lies in the unbroken run that follows its base's first slot. */
static void clear_slots_from(struct pool_cache *cache, size_t at)
{
    for (; cache->slots[at]; at = (at + 1) % POOL_CACHE_SLOTS)
        cache->slots[at] = 0;
}

SLOW_PATH void pool_cache_empty(struct pool_cache *cache, struct allocations *table)
{
    /* Where they overlap, the newer must come later. */
    if (cache->count > 1)
        qsort(cache->entries, cache->count, sizeof *cache->entries, compare_generations);
    for (uint32_t i = 0; i < cache->count; i++) {
        clear_slots_from(cache, first_slot(cache->entries[i].base));
        allocations_adopt(table, &cache->entries[i]);
    }
    cache->count = 0;
}
