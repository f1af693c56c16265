#include "shim/queue/held_frees.h"

#include <sys/param.h>

_Static_assert(MOST_HELD_FREES * sizeof(CUdeviceptr) <= KERNEL_MAX_ARGS_SIZE / 2,
               "the ring keeps room for no more than a launch");

/* What a pool takes from the device at a time. */
#define POOL_GRANULE (UINT64_C(32) << 20)

static unsigned count_of(const struct held_frees *frees)
{
    return atomic_load_explicit(&frees->count, memory_order_relaxed);
}

static void set_count(struct held_frees *frees, unsigned count)
{
    atomic_store_explicit(&frees->count, count, memory_order_relaxed);
}

static void discount(struct held_frees *frees, const struct held_free *entry)
{
    frees->bytes -= entry->size;
    frees->returnable_bytes -= entry->outlasts_waits ? 0 : entry->size;
}

static bool is_before(const struct held_free *a, const struct held_free *b)
{
    if (a->size != b->size)
        return a->size < b->size;
    if (a->pool != b->pool)
        return (uintptr_t)a->pool < (uintptr_t)b->pool;
    return a->slot != b->slot ? a->slot < b->slot : a->address < b->address;
}

static unsigned count_before(const struct held_frees *frees, const struct held_free *entry)
{
    unsigned low = 0;

    for (unsigned high = count_of(frees); low < high;) {
        unsigned middle = (low + high) / 2;

        if (is_before(&frees->entries[middle], entry))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool held_frees_add(struct held_frees *frees, const struct held_free *entry, uint64_t most_bytes)
{
    unsigned count = count_of(frees);

    if (count == MOST_HELD_FREES || frees->bytes + entry->size > most_bytes)
        return false;

    unsigned index = count_before(frees, entry);

    memmove(&frees->entries[index + 1], &frees->entries[index], (count - index) * sizeof *entry);
    frees->entries[index] = *entry;
    frees->bytes += entry->size;
    frees->returnable_bytes += entry->outlasts_waits ? 0 : entry->size;
    set_count(frees, count + 1);
    return true;
}

bool held_frees_take(struct held_frees *frees, struct held_free *wanted)
{
    wanted->address = 0;

    unsigned count = count_of(frees);
    unsigned index = count_before(frees, wanted);
    struct held_free *found = &frees->entries[index];

    if (index == count || found->size != wanted->size || found->pool != wanted->pool ||
        found->slot != wanted->slot)
        return false;
    *wanted = *found;
    memmove(found, found + 1, (count - index - 1) * sizeof *found);
    discount(frees, wanted);
    set_count(frees, count - 1);
    return true;
}

bool held_frees_note_miss(struct held_frees *frees, uint64_t size)
{
    frees->growth += MIN(size, frees->returnable_bytes);
    return frees->returnable_bytes > 0 && frees->growth > POOL_GRANULE;
}

bool held_frees_are_on(const struct held_frees *frees, unsigned slot)
{
    for (unsigned i = 0; i < count_of(frees); i++)
        if (frees->entries[i].slot == slot)
            return true;
    return false;
}

static bool must_go(const struct held_free *entry, bool is_for_wait)
{
    return !is_for_wait || !entry->outlasts_waits;
}

bool held_frees_keep_if_small(struct held_frees *frees)
{
    if (frees->bytes > POOL_GRANULE)
        return false;
    frees->are_overdue |= frees->returnable_bytes > 0;
    return true;
}

void held_frees_release(struct held_frees *frees, struct ring *ring, bool is_for_wait)
{
    uint32_t sizes[STREAM_SLOTS] = {0};
    unsigned slots = 0;

    for (unsigned i = 0; i < count_of(frees); i++) {
        if (must_go(&frees->entries[i], is_for_wait)) {
            sizes[frees->entries[i].slot] += sizeof(CUdeviceptr);
            slots |= 1U << frees->entries[i].slot;
        }
    }
    FOR_EACH_SLOT (slot, slots) {
        struct op *op = ring_reserve(ring, OP_FREES, slot, sizes[slot]);
        unsigned char *next = op->data;
        unsigned kept = 0;

        for (unsigned i = 0; i < count_of(frees); i++) {
            const struct held_free entry = frees->entries[i];

            if (entry.slot == slot && must_go(&entry, is_for_wait)) {
                next = mempcpy(next, &entry.address, sizeof entry.address);
                discount(frees, &entry);
            } else {
                frees->entries[kept++] = entry;
            }
        }
        set_count(frees, kept);
        op->frees.trims = frees->are_overdue && !is_for_wait;
        op->mode = SUBMIT_DIRECT;
        op->reason = REASON_UNSUPPORTED;
        ring_commit(ring, op);
        ring_close_batch(ring);
    }
    frees->are_overdue = false;
    frees->growth = 0;
}
