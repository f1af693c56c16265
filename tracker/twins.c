#include "tracker/twins.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Rows of marks: one for each graph, the recent batches that had none, and the one in hand. */
    CANDIDATES = 32,
    FIRST_CANDIDATE = MAX_TWINS,
    IN_HAND = FIRST_CANDIDATE + CANDIDATES,
    ROWS,
    /* Whole blocks let the compiler compare with vector instructions. */
    BLOCK = 16,
};

struct twins {
    uint32_t nodes;
    size_t row_length;
    unsigned next_candidate;
    uint32_t recurrences[CANDIDATES];
    uint16_t marks[];
};

struct twins *twins_create(uint32_t nodes)
{
    size_t row_length = ((size_t)nodes + BLOCK - 1) / BLOCK * BLOCK;
    struct twins *twins = calloc(1, sizeof *twins + ROWS * row_length * sizeof *twins->marks);

    if (twins) {
        twins->nodes = nodes;
        twins->row_length = row_length;
    }
    return twins;
}

uint16_t *twins_marks(struct twins *twins)
{
    return twins->marks + IN_HAND * twins->row_length;
}

static uint32_t distance(const struct twins *twins, unsigned row)
{
    const uint16_t *theirs = twins->marks + row * twins->row_length;
    const uint16_t *ours = twins->marks + IN_HAND * twins->row_length;
    uint16_t differing = 0;

    for (size_t block = 0; block < twins->row_length; block += BLOCK)
        for (size_t i = 0; i < BLOCK; i++)
            differing += theirs[block + i] != ours[block + i];
    return differing;
}

/* The nearest of the rows from `first` whose bits are set, if it is within `limit`, or -1. */
static int nearest(const struct twins *twins, unsigned first, uint32_t rows, uint32_t limit)
{
    int best = -1;

    for (; rows; rows &= rows - 1) {
        int row = __builtin_ctz(rows);
        uint32_t found = distance(twins, first + (unsigned)row);

        if (found == 0)
            return row;
        if (found <= limit) {
            best = row;
            limit = found - 1;
        }
    }
    return best;
}

unsigned twins_choose(const struct twins *twins, uint32_t usable)
{
    int slot = nearest(twins, 0, usable, twins->nodes / 2);

    /* Strangers share the first graph, so that they do not spoil the others. */
    return (unsigned)(slot >= 0 ? slot : __builtin_ctz(usable));
}

void twins_assign(struct twins *twins, unsigned slot)
{
    memcpy(twins->marks + slot * twins->row_length, twins_marks(twins),
           twins->row_length * sizeof *twins->marks);
}

bool twins_would_pay(struct twins *twins, uint32_t patched, uint32_t times)
{
    int found = nearest(twins, FIRST_CANDIDATE, UINT32_MAX, patched / 2);
    unsigned candidate = found >= 0 ? (unsigned)found : twins->next_candidate++ % CANDIDATES;
    uint32_t *recurrences = &twins->recurrences[candidate];

    twins_assign(twins, FIRST_CANDIDATE + candidate);
    *recurrences = found >= 0 ? *recurrences + 1 : 0;
    if (*recurrences < times)
        return false;
    *recurrences = 0;
    return true;
}
