/* A block takes the place of the last at its address. So an allocation that another follows there
 * is left out, with its free, and most changes never reach the table. */
#include "tracker/memory/block_log.h"

#include "util/hash.h"

static struct block_change change_at(const struct block_log *log, uint64_t position)
{
    return log->changes[position % BLOCK_LOG_SIZE];
}

static struct block_log_slot *slot_of(struct block_log *log, uint64_t base)
{
    return &log->slots[hash_mix(0, base) % BLOCK_LOG_SLOTS];
}

/* Where two addresses share a slot, more is entered than had to be, which does no harm. */
static bool is_left_out(struct block_log *log, uint64_t position)
{
    struct block_change change = change_at(log, position);
    struct block_log_slot *slot = slot_of(log, change.base);
    bool answer = change.size == 0
                      ? slot->left_out == change.base
                      : slot->latest > position && change_at(log, slot->latest).base == change.base;

    slot->left_out = change.size > 0 && answer ? change.base : 0;
    return answer;
}

FAST_PATH uint64_t block_log_apply(struct block_log *log, enum pool_name pool,
                                   struct blocks *blocks, struct allocations *parents)
{
    struct allocation made = {.kind = ALLOCATION_BLOCK, .pool = pool};
    uint64_t head = log->head;
    uint64_t count = 0;

    for (uint64_t at = log->tail; at < head; at++) {
        if (change_at(log, at).size > 0) {
            slot_of(log, change_at(log, at).base)->latest = at;
            count++;
        }
    }
    for (uint64_t at = log->tail; at < head; at++) {
        if (LIKELY(is_left_out(log, at)))
            continue;
        made.base = change_at(log, at).base;
        made.size = change_at(log, at).size;
        if (made.size == 0)
            blocks_free(blocks, made.base, &made.freed);
        else
            blocks_add(blocks, parents, &made);
    }
    log->tail = head;
    return count;
}
