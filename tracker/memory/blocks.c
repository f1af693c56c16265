#include "tracker/memory/blocks.h"

#include <stddef.h>

void blocks_add(struct blocks *blocks, struct allocations *parents, const struct allocation *made)
{
    if (blocks->cache.count == POOL_CACHE_SIZE)
        pool_cache_drop_freed(&blocks->cache, &blocks->table);
    blocks->table.generation = parents->generation;
    pool_cache_add(&blocks->cache, &blocks->table, made);
    parents->generation = blocks->table.generation;
    parents->blocks = &blocks->table;
}

void blocks_free(struct blocks *blocks, uint64_t base, const struct moment *when)
{
    if (!pool_cache_free(&blocks->cache, base, UINT64_MAX, when))
        allocations_free(&blocks->table, base, 1, UINT64_MAX, when);
}

void blocks_catch_up(struct blocks *blocks)
{
    pool_cache_empty(&blocks->cache, &blocks->table);
}

/* A block that is older than its parent was cut from other memory, which has gone. But a pool may
 * map or register its range again under the blocks that it has handed out. */
static bool lies_in(const struct allocation *block, const struct allocation *parent)
{
    return block->generation > parent->generation ||
           (block->live &&
            (parent->kind == ALLOCATION_MAPPED || parent->kind == ALLOCATION_REGISTERED));
}

const struct allocation *blocks_find(const struct allocations *parents,
                                     const struct allocation *parent, uint64_t address)
{
    if (!parents->blocks || !parent || !parent->live)
        return NULL;
    const struct allocation *block = allocations_find(parents->blocks, address);

    return block && lies_in(block, parent) ? block : NULL;
}

bool blocks_are_cut_from(const struct allocations *parents, const struct allocation *parent)
{
    const struct allocation *block =
        parents->blocks ? allocations_find_in(parents->blocks, parent->base, parent->size) : NULL;

    return block && lies_in(block, parent);
}

const struct allocation *blocks_find_innermost(const struct allocations *parents, uint64_t address)
{
    const struct allocation *parent = allocations_find(parents, address);
    const struct allocation *block = blocks_find(parents, parent, address);

    if (!block)
        return parent;
    return block->live ? block : NULL;
}

const struct allocation *blocks_recall(const struct allocations *parents, uint64_t address,
                                       uint64_t generation)
{
    const struct allocation *block =
        parents->blocks ? allocations_recall(parents->blocks, address, generation) : NULL;

    return block ? block : allocations_recall(parents, address, generation);
}
