/* The live allocations, and the most recently freed. A zeroed table is empty. */
#pragma once

#include "tracker/memory/allocation.h"
#include "util/ranges.h"

enum {
    ALLOCATIONS_HISTORY = 8192
};

struct allocations {
    uint64_t generation;    /* of the newest allocation */
    uint64_t frees;         /* while this stands still, whatever was live still is */
    uint64_t watched_frees; /* the same for what graphs point into, their scratch memory aside */
    uint64_t version;       /* while this does, every look-up gives the same answer */
    uint64_t lowest;        /* no allocation has ever reached outside [lowest, highest) */
    uint64_t highest;
    struct allocation_entry *live_by_base;
    /* Oldest first. The watched have the second history, so that other frees do not push them out.
     */
    struct allocation_entry *freed_by_generation[2];
    uint32_t extra_history; /* frees to remember, beyond ALLOCATIONS_HISTORY */
    struct range *live_ranges;
    struct range *freed_ranges;       /* for each address, only the last to be freed */
    const struct allocations *blocks; /* those that pools have cut from these, or NULL */
};

/* Numbers `made`, and frees whatever it overlaps. Returns false if it is empty or there is no
 * memory; its addresses are then unknown. */
bool allocations_add(struct allocations *table, const struct allocation *made);

/* The same for one that already has its generation, and may already have been freed. */
bool allocations_adopt(struct allocations *table, const struct allocation *made);

/* As allocations_add(), but if that import is open already, it is counted as the driver does. */
bool allocations_open(struct allocations *table, const struct allocation *made);

/* Undoes one open of the import around `address`, unless that is newer than `generation`. The last
 * close frees it. */
void allocations_close(struct allocations *table, uint64_t address, uint64_t generation,
                       const struct moment *when);

/* Frees those that start at `base` or within `size` of it, and are no newer than `generation`. */
void allocations_free(struct allocations *table, uint64_t base, uint64_t size, uint64_t generation,
                      const struct moment *when);

/* The same for those of a context. */
void allocations_free_context(struct allocations *table, const void *context, uint64_t generation,
                              const struct moment *when);

/* The range is in use in a way that the table does not follow, so it no longer counts as freed. */
void allocations_disown(struct allocations *table, uint64_t base, uint64_t size);

void allocations_clear(struct allocations *table);

/* Each of these returns an allocation that contains `address`, valid until the table changes, or
 * NULL. allocations_find() falls back on the last one to be freed there. */
const struct allocation *allocations_find_live(const struct allocations *table, uint64_t address);
const struct allocation *allocations_find(const struct allocations *table, uint64_t address);
const struct allocation *allocations_recall(const struct allocations *table, uint64_t address,
                                            uint64_t generation);

/* As allocations_find(), for the lowest that overlaps a range. */
const struct allocation *allocations_find_in(const struct allocations *table, uint64_t base,
                                             uint64_t size);

/* Marks the live allocation that contains `address`, if any, as one that a graph points into.
 * `capture` numbers the capture that it was given to, or is 0. */
void allocations_watch(struct allocations *table, uint64_t address, uint32_t capture);

/* A quick filter that most words which are not pointers fail. */
static inline bool allocations_may_contain(const struct allocations *table, uint64_t address)
{
    return address - table->lowest < table->highest - table->lowest;
}
