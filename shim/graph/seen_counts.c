#include "shim/graph/seen_counts.h"

#include <string.h>

enum {
    MOST_SETBACKS = 12
};

struct seen_count *seen_counts_find(struct seen_counts *counts, uint64_t shape)
{
    struct seen_count *set = counts->sets[shape % SEEN_SETS];
    size_t way = 0;

    while (way < SEEN_WAYS - 1 && set[way].shape != shape)
        way++;

    struct seen_count found =
        set[way].shape == shape ? set[way] : (struct seen_count){.shape = shape};

    memmove(set + 1, set, way * sizeof *set);
    set[0] = found;
    return set;
}

bool seen_count_is_warm(const struct seen_count *seen, uint32_t warmup)
{
    return seen->count >= (uint64_t)warmup << seen->setbacks;
}

void seen_count_note_loss(struct seen_count *seen, bool had_paid)
{
    seen->count = 0;
    if (had_paid)
        seen->setbacks = 0;
    else if (seen->setbacks < MOST_SETBACKS)
        seen->setbacks++;
}
