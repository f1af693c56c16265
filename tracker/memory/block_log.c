/* A block takes the place of the last at its address. So whatever an allocation follows there is
 * left out, and most changes never reach the table. */
#include "tracker/memory/block_log.h"

#include "util/hash.h"

static struct block_change *change_at(struct block_log *log, uint64_t position)
{
    return &log->changes[position % BLOCK_LOG_SIZE];
}

static uint64_t *slot_of(struct block_log *log, uint64_t base)
{
    return &log->allocated_later[hash_mix(0, base) % BLOCK_LOG_SLOTS];
}

FAST_PATH uint64_t block_log_apply(struct block_log *log, enum pool_name pool,
                                   struct blocks *blocks, struct allocations *parents)
{
    struct allocation made = {.kind = ALLOCATION_BLOCK, .pool = pool};
    const uint64_t head = log->head;
    const uint64_t tail = log->tail;
    uint64_t count = 0;
    uint64_t first_kept = head;

    /* From the newest back, those that are kept move up against the head. Where two addresses share
     * a slot, more is kept than had to be, which does no harm. */
    for (uint64_t at = head; at-- > tail;) {
        struct block_change change = *change_at(log, at);
        uint64_t *slot = slot_of(log, change.base);

        count += change.size > 0;
        if (LIKELY(*slot == change.base))
            continue;
        if (change.size > 0)
            *slot = change.base;
        *change_at(log, --first_kept) = change;
    }
    for (uint64_t at = first_kept; at < head; at++) {
        made.base = change_at(log, at)->base;
        made.size = change_at(log, at)->size;
        *slot_of(log, made.base) = 0;
        /* Before an allocation too, since the last free there may have been left out. */
        blocks_free(blocks, made.base, &made.freed);
        if (made.size > 0)
            blocks_add(blocks, parents, &made);
    }
    log->tail = head;
    return count;
}
