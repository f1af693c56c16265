#include "tracker/memory/block_log.h"

#include "util/inlining.h"

FAST_PATH void block_log_apply(struct block_log *log, struct blocks *blocks,
                               struct allocations *parents, uint64_t counts[POOL_NAMES])
{
    struct allocation made = {.kind = ALLOCATION_BLOCK};

    for (uint32_t i = 0; i < log->count; i++) {
        struct block_change change = log->changes[i];

        if (block_change_size(change) == 0) {
            blocks_free(blocks, change.base, &made.freed);
            continue;
        }
        made.base = change.base;
        made.size = block_change_size(change);
        made.pool = block_change_pool(change);
        counts[made.pool]++;
        blocks_add(blocks, parents, &made);
    }
    log->count = 0;
}
