/* The live allocations, and the most recently freed: hashed by name, and in trees by address. */
#include "tracker/memory/allocations.h"

#include <stdlib.h>

#include "util/table.h"

struct allocation_entry {
    struct range range; /* first, so that a range is its entry */
    struct allocation allocation;
    UT_hash_handle hh; /* by base while it lives, then by generation */
};

static struct allocation_entry *first_overlap(struct range *root, uint64_t start, uint64_t end)
{
    return (struct allocation_entry *)ranges_first_overlap(root, start, end);
}

static uint64_t end_of(uint64_t base, uint64_t size)
{
    return size > UINT64_MAX - base ? UINT64_MAX : base + size;
}

void allocations_disown(struct allocations *table, uint64_t base, uint64_t size)
{
    struct range *freed;

    while ((freed = ranges_first_overlap(table->freed_ranges, base, end_of(base, size))))
        ranges_remove(&table->freed_ranges, freed);
    table->version++;
}

static void forget_oldest(struct allocations *table, struct allocation_entry **history)
{
    struct allocation_entry *oldest = *history;

    HASH_DEL(*history, oldest);
    if (oldest->range.height > 0)
        ranges_remove(&table->freed_ranges, &oldest->range);
    free(oldest);
}

static void retire(struct allocations *table, struct allocation_entry *entry,
                   const struct moment *when)
{
    HASH_DEL(table->live_by_base, entry);
    ranges_remove(&table->live_ranges, &entry->range);
    table->frees++;
    table->version++;
    entry->allocation.live = false;
    entry->allocation.freed = *when;

    bool is_watched = entry->allocation.is_watched && !allocation_is_scratch(&entry->allocation);
    struct allocation_entry **history = &table->freed_by_generation[is_watched];

    table->watched_frees += is_watched;
    HASH_ADD(hh, *history, allocation.generation, sizeof(uint64_t), entry);
    if (!TABLE_ADDED(entry)) {
        free(entry);
        return;
    }
    allocations_disown(table, entry->allocation.base, entry->allocation.size);
    ranges_insert(&table->freed_ranges, &entry->range);
    if (HASH_COUNT(*history) > ALLOCATIONS_HISTORY + table->extra_history)
        forget_oldest(table, history);
}

static bool insert(struct allocations *table, const struct allocation *made, struct range range)
{
    struct allocation_entry *entry = malloc(sizeof *entry);

    if (!entry)
        return false;
    *entry = (struct allocation_entry){.range = range, .allocation = *made};
    HASH_ADD(hh, table->live_by_base, allocation.base, sizeof(uint64_t), entry);
    if (!TABLE_ADDED(entry)) {
        free(entry);
        return false;
    }
    ranges_insert(&table->live_ranges, &entry->range);
    if (!made->live)
        retire(table, entry, &made->freed);
    return true;
}

bool allocations_adopt(struct allocations *table, const struct allocation *made)
{
    struct range range = {.start = made->base, .end = end_of(made->base, made->size)};
    struct allocation_entry *overlapped;

    if (range.start == range.end)
        return false;
    while ((overlapped = first_overlap(table->live_ranges, range.start, range.end))) {
        overlapped->allocation.is_split = overlapped->allocation.pool != made->pool;
        retire(table, overlapped, &made->allocated);
    }
    if (table->highest == 0 || range.start < table->lowest)
        table->lowest = range.start;
    if (range.end > table->highest)
        table->highest = range.end;
    table->version++;
    if (insert(table, made, range))
        return true;
    /* Memory that we failed to record must not pass for freed. */
    allocations_disown(table, made->base, made->size);
    return false;
}

bool allocations_add(struct allocations *table, const struct allocation *made)
{
    struct allocation numbered = *made;

    numbered.generation = ++table->generation;
    numbered.live = true;
    return allocations_adopt(table, &numbered);
}

static struct allocation_entry *import_around(struct allocations *table, uint64_t address)
{
    struct allocation_entry *entry = first_overlap(table->live_ranges, address, end_of(address, 1));

    return entry && entry->allocation.kind == ALLOCATION_IMPORTED ? entry : NULL;
}

bool allocations_open(struct allocations *table, const struct allocation *made)
{
    struct allocation_entry *entry = import_around(table, made->base);

    if (!entry || entry->allocation.base != made->base || entry->allocation.size != made->size)
        return allocations_add(table, made);
    entry->allocation.reopened++;
    return true;
}

void allocations_close(struct allocations *table, uint64_t address, uint64_t generation,
                       const struct moment *when)
{
    struct allocation_entry *entry = import_around(table, address);

    if (!entry || entry->allocation.generation > generation)
        return;
    if (entry->allocation.reopened > 0)
        entry->allocation.reopened--;
    else
        retire(table, entry, when);
}

void allocations_free(struct allocations *table, uint64_t base, uint64_t size, uint64_t generation,
                      const struct moment *when)
{
    uint64_t end = end_of(base, size);
    struct allocation_entry *entry;

    HASH_FIND(hh, table->live_by_base, &base, sizeof base, entry);
    if (!entry)
        entry = first_overlap(table->live_ranges, base, end);
    while (entry) {
        uint64_t next = entry->range.end;

        if (entry->range.start >= base && entry->allocation.generation <= generation)
            retire(table, entry, when);
        entry = next < end ? first_overlap(table->live_ranges, next, end) : NULL;
    }
}

void allocations_free_context(struct allocations *table, const void *context, uint64_t generation,
                              const struct moment *when)
{
    struct allocation_entry *entry;
    struct allocation_entry *next;

    HASH_ITER (hh, table->live_by_base, entry, next) {
        if (context && entry->allocation.context == context &&
            entry->allocation.generation <= generation)
            retire(table, entry, when);
    }
}

void allocations_clear(struct allocations *table)
{
    TABLE_FREE_ALL(table->live_by_base);
    TABLE_FREE_ALL(table->freed_by_generation[0]);
    TABLE_FREE_ALL(table->freed_by_generation[1]);
    *table = (struct allocations){0};
}

static const struct allocation *lowest_in(struct range *root, uint64_t base, uint64_t size)
{
    const struct allocation_entry *entry = first_overlap(root, base, end_of(base, size));

    return entry ? &entry->allocation : NULL;
}

const struct allocation *allocations_find_live(const struct allocations *table, uint64_t address)
{
    return lowest_in(table->live_ranges, address, 1);
}

const struct allocation *allocations_find_in(const struct allocations *table, uint64_t base,
                                             uint64_t size)
{
    const struct allocation *live = lowest_in(table->live_ranges, base, size);

    return live ? live : lowest_in(table->freed_ranges, base, size);
}

const struct allocation *allocations_find(const struct allocations *table, uint64_t address)
{
    return allocations_find_in(table, address, 1);
}

const struct allocation *allocations_recall(const struct allocations *table, uint64_t address,
                                            uint64_t generation)
{
    const struct allocation *live = allocations_find_live(table, address);
    struct allocation_entry *freed = NULL;

    if (live && live->generation == generation)
        return live;
    for (int i = 0; i < 2 && !freed; i++)
        HASH_FIND(hh, table->freed_by_generation[i], &generation, sizeof generation, freed);
    return freed ? &freed->allocation : NULL;
}

void allocations_watch(struct allocations *table, uint64_t address, uint32_t capture)
{
    struct allocation_entry *entry = first_overlap(table->live_ranges, address, end_of(address, 1));

    if (!entry)
        return;
    entry->allocation.is_watched = true;
    entry->allocation.is_handed_on |=
        capture != 0 && capture != entry->allocation.allocated.capture;
}
