#include "shim/graph/variants.h"

#include <stdlib.h>
#include <string.h>

#include "util/inlining.h"

enum {
    /* Rows of marks: one for each graph, the recent batches that had none, and the one in hand. */
    CANDIDATES = 32,
    FIRST_CANDIDATE = MAX_VARIANTS,
    IN_HAND = FIRST_CANDIDATE + CANDIDATES,
    ROWS,
    /* Whole blocks let the compiler compare with vector instructions. */
    BLOCK = 16,
};

struct variants {
    uint32_t nodes;
    size_t row_length;
    unsigned next_candidate;
    uint32_t recurrences[CANDIDATES];
    uint16_t marks[];
};

SLOW_PATH struct variants *variants_create(uint32_t nodes)
{
    size_t row_length = ((size_t)nodes + BLOCK - 1) / BLOCK * BLOCK;
    struct variants *variants =
        calloc(1, sizeof *variants + ROWS * row_length * sizeof *variants->marks);

    if (variants) {
        variants->nodes = nodes;
        variants->row_length = row_length;
    }
    return variants;
}

uint16_t *variants_marks(struct variants *variants)
{
    return variants->marks + IN_HAND * variants->row_length;
}

static uint32_t distance(const struct variants *variants, unsigned row)
{
    const uint16_t *theirs = variants->marks + row * variants->row_length;
    const uint16_t *ours = variants->marks + IN_HAND * variants->row_length;
    uint16_t differing = 0;

    for (size_t block = 0; block < variants->row_length; block += BLOCK)
        for (size_t i = 0; i < BLOCK; i++)
            differing += theirs[block + i] != ours[block + i];
    return differing;
}

/* The nearest of the rows from `first` whose bits are set, if it is within `limit`, or -1. */
static int nearest(const struct variants *variants, unsigned first, uint32_t rows, uint32_t limit)
{
    int best = -1;

    for (; rows; rows &= rows - 1) {
        int row = __builtin_ctz(rows);
        uint32_t found = distance(variants, first + (unsigned)row);

        if (found == 0)
            return row;
        if (found <= limit) {
            best = row;
            limit = found - 1;
        }
    }
    return best;
}

SLOW_PATH unsigned variants_choose(const struct variants *variants, uint32_t usable)
{
    int slot = nearest(variants, 0, usable, variants->nodes / 2);

    /* A batch that resembles no variant takes the first, so that the others keep their arguments.
     */
    return (unsigned)(slot >= 0 ? slot : __builtin_ctz(usable));
}

void variants_assign(struct variants *variants, unsigned slot)
{
    memcpy(variants->marks + slot * variants->row_length, variants_marks(variants),
           variants->row_length * sizeof *variants->marks);
}

SLOW_PATH bool variants_would_pay(struct variants *variants, uint32_t patched, uint32_t times)
{
    int found = nearest(variants, FIRST_CANDIDATE, UINT32_MAX, patched / 2);
    unsigned candidate = found >= 0 ? (unsigned)found : variants->next_candidate++ % CANDIDATES;
    uint32_t *recurrences = &variants->recurrences[candidate];

    variants_assign(variants, FIRST_CANDIDATE + candidate);
    *recurrences = found >= 0 ? *recurrences + 1 : 0;
    if (*recurrences < times)
        return false;
    *recurrences = 0;
    return true;
}
