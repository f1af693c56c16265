/* Finds how many launches a step has, from the order of kernels and syncs alone.
 *
 * The tracker knows more, since it sees arguments, but it is too slow to run while steps are timed.
 */
#pragma once

#include <stdint.h>

enum {
    PERIOD_TABLE_SIZE = 4096,
    PERIOD_AFTER_SYNC = 1, /* a bit of a launch's number; the others stand for its kernel */
};

/* `steps` steps took `launches` launches. Both are 0 if nothing recurs evenly. */
struct period {
    uint32_t launches;
    uint32_t steps;
    uint32_t first; /* where the first of those steps begins */
    uint32_t end;   /* where the last ends */
};

/* One run of consecutive kernels, and the gaps between its occurrences. */
struct recurrence {
    uint64_t kernels;
    uint32_t latest; /* the position after its latest occurrence; 0 in an unused slot */
    uint32_t usual_gap;
    uint32_t lead;      /* of `usual_gap` in the vote */
    struct period even; /* the gaps that are close to the usual one */
};

/* Scratch space, too large for a stack. */
struct period_table {
    struct recurrence slots[PERIOD_TABLE_SIZE];
};

/* It takes linear time. */
struct period period_find(const uint16_t *launches, uint32_t count, struct period_table *table);
