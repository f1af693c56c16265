/* The latest launches, each with its pointers tied to the allocations that they lay in at the time.
 * Launches are numbered from 0. A zeroed history is empty. */
#pragma once

#include "tracker/memory/allocations.h"
#include "tracker/words.h"

enum {
    HISTORY_LAUNCHES = 1 << 16,
    HISTORY_POINTERS = 1 << 18,
    HISTORY_POINTERS_PER_LAUNCH = 1024,
    HISTORY_CACHE_BITS = 14,
    HISTORY_WAYS = 8,
};

struct tracked_launch {
    const struct kernel *kernel; /* NULL if it is unknown */
    const void *args;
    uint32_t args_size;
    const uint64_t *copied_bases; /* of the allocations that were copied to re-align it */
    uint32_t copied_count;
};

struct past_pointer {
    uint64_t address;
    uint64_t generation;
    struct word_place place;
    bool live; /* only whole arguments are kept when they point into freed memory */
    bool copied;
};

struct past_launch {
    const struct kernel *kernel;
    uint64_t hash_before; /* of all earlier kernels */
    uint64_t first_pointer;
    uint64_t step;  /* filled in when its step is known */
    uint32_t reuse; /* how many launches ago this kernel last had these pointers, or 0 */
    uint16_t pointer_count;
    bool follows_wait;
};

struct launch_history {
    uint64_t count;
    uint64_t oldest; /* the first launch that is still here in full */
    uint64_t pointer_count;
    uint64_t hash;
    bool waited; /* for the GPU, since the last launch */
    struct past_launch launches[HISTORY_LAUNCHES];
    struct past_pointer pointers[HISTORY_POINTERS];

    /* When each kernel last had each set of pointers: a set-associative cache, by their hash. */
    struct last_use {
        uint32_t tag;
        uint32_t launch;
    } last_uses[HISTORY_LAUNCHES / HISTORY_WAYS][HISTORY_WAYS];

    struct resolved_address {
        uint64_t address;
        uint64_t table_version;
        const struct allocation *allocation;
    } resolved[1 << HISTORY_CACHE_BITS];
};

void history_add(struct launch_history *history, const struct allocations *allocations,
                 const struct tracked_launch *launch);

/* A hash of the kernels of `length` launches, the same wherever that sequence occurs. */
uint64_t history_hash(const struct launch_history *history, uint64_t start, uint32_t length);

/* How many of the `length` launches before `end` follow a wait, or have a `reuse` in this range. */
uint32_t history_waits(const struct launch_history *history, uint64_t end, uint32_t length);
uint32_t history_reuses(const struct launch_history *history, uint64_t end, uint32_t length,
                        uint32_t nearest, uint32_t farthest);

static inline const struct past_launch *history_at(const struct launch_history *history,
                                                   uint64_t launch)
{
    return &history->launches[launch % HISTORY_LAUNCHES];
}

static inline const struct past_pointer *history_pointer(const struct launch_history *history,
                                                         const struct past_launch *launch,
                                                         uint32_t index)
{
    return &history->pointers[(launch->first_pointer + index) % HISTORY_POINTERS];
}
