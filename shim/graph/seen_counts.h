/* Counts how often each recent batch shape was seen, in fixed memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    SEEN_SETS = 4096,
    SEEN_WAYS = 4
};

struct seen_count {
    uint64_t shape;
    uint32_t count;
    uint8_t setbacks; /* graphs in a row that were built in vain; each doubles the warm-up */
    bool refused;
};

struct seen_counts {
    struct seen_count sets[SEEN_SETS][SEEN_WAYS];
};

/* The record of `shape`, made if need be in place of the least recently used one. It is valid
 * until the next call. */
struct seen_count *seen_counts_find(struct seen_counts *counts, uint64_t shape);

/* Whether the shape has earned a graph. */
bool seen_count_is_warm(const struct seen_count *seen, uint32_t warmup);

/* The shape has lost its last graph, and must warm up again. */
void seen_count_note_loss(struct seen_count *seen, bool had_paid);
