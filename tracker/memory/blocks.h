/* Blocks: the parts of driver allocations that a pool hands out, such as tensors.
 *
 * They have a table of their own, because only the driver's allocations say what is safe. The two
 * tables share one series of generations. */
#pragma once

#include "tracker/memory/pool_cache.h"

/* All zero at first. */
struct blocks {
    struct allocations table;
    struct pool_cache cache;
};

/* Numbers `made` after everything in `parents`, the table of driver allocations. */
void blocks_add(struct blocks *blocks, struct allocations *parents, const struct allocation *made);
void blocks_free(struct blocks *blocks, uint64_t base, const struct moment *when);

/* Call before any look-up. */
void blocks_catch_up(struct blocks *blocks);

/* The block at `address` in the driver allocation `parent`, or else the last one to be freed there,
 * or NULL. `parent` may be NULL. */
const struct allocation *blocks_find(const struct allocations *parents,
                                     const struct allocation *parent, uint64_t address);

/* Whether any block is known in the driver allocation `parent`. */
bool blocks_are_cut_from(const struct allocations *parents, const struct allocation *parent);

/* The live block at `address`, or if no block has been there, as allocations_find(). A freed block
 * gives NULL, since frameworks go on using those in their graphs' pools on purpose. */
const struct allocation *blocks_find_innermost(const struct allocations *parents, uint64_t address);

/* As allocations_recall(), in both tables. */
const struct allocation *blocks_recall(const struct allocations *parents, uint64_t address,
                                       uint64_t generation);

/* While this stands still, every look-up in either table gives the same answer. */
static inline uint64_t blocks_version(const struct allocations *parents)
{
    return parents->version + (parents->blocks ? parents->blocks->version : 0);
}
