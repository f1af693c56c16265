#include "tracker/nursery.h"

#include <stdlib.h>

#include "tracker/hash.h"

static size_t first_slot(uint64_t base)
{
    return hash_mix(0, base) % NURSERY_SLOTS;
}

/* The slot that has `base`, or else the free one where it belongs. */
static uint16_t *find_slot(struct nursery *nursery, uint64_t base)
{
    size_t at = first_slot(base);

    while (nursery->slots[at] && nursery->young[nursery->slots[at] - 1].base != base)
        at = (at + 1) % NURSERY_SLOTS;
    return &nursery->slots[at];
}

void nursery_add(struct nursery *nursery, struct allocations *table, const struct allocation *made)
{
    if (nursery->count == NURSERY_SIZE)
        nursery_empty(nursery, table);

    uint16_t *slot = find_slot(nursery, made->base);

    if (*slot == 0)
        *slot = (uint16_t)++nursery->count;

    struct allocation *young = &nursery->young[*slot - 1];

    *young = *made;
    young->generation = ++table->generation;
    young->live = true;
}

bool nursery_free(struct nursery *nursery, uint64_t base, uint64_t generation,
                  const struct moment *when)
{
    uint16_t slot = *find_slot(nursery, base);
    struct allocation *young = slot ? &nursery->young[slot - 1] : NULL;

    if (!young || !young->live || young->generation > generation)
        return false;
    young->live = false;
    young->freed = *when;
    nursery->frees++;
    return true;
}

static int compare_generations(const void *first, const void *second)
{
    uint64_t a = ((const struct allocation *)first)->generation;
    uint64_t b = ((const struct allocation *)second)->generation;

    return (a > b) - (a < b);
}

/* Every taken slot lies in the unbroken run that follows its base's first slot. */
static void clear_slots_from(struct nursery *nursery, size_t at)
{
    for (; nursery->slots[at]; at = (at + 1) % NURSERY_SLOTS)
        nursery->slots[at] = 0;
}

void nursery_empty(struct nursery *nursery, struct allocations *table)
{
    /* Where they overlap, the newer must come later. */
    if (nursery->count > 1)
        qsort(nursery->young, nursery->count, sizeof *nursery->young, compare_generations);
    for (uint32_t i = 0; i < nursery->count; i++) {
        clear_slots_from(nursery, first_slot(nursery->young[i].base));
        allocations_adopt(table, &nursery->young[i]);
    }
    nursery->count = 0;
}
