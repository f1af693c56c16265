#include <criterion/criterion.h>
#include <stdlib.h>

#include "shim/graph/seen_counts.h"
#include "shim/graph/variants.h"

enum {
    NODES = 20,
    WARMUP = 3
};

static void mark(struct variants *variants, unsigned layer, unsigned noisy_nodes)
{
    static uint16_t noise = 10000;

    for (unsigned i = 0; i < NODES; i++)
        variants_marks(variants)[i] = i < noisy_nodes ? noise++ : (uint16_t)(layer * NODES + i + 1);
}

Test(variants, finds_each_layer_its_own_graph_and_gives_unknown_ones_the_first)
{
    struct variants *variants = variants_create(NODES);

    for (unsigned layer = 0; layer < 12; layer++) {
        mark(variants, layer, 4);
        variants_assign(variants, layer);
    }
    for (unsigned layer = 0; layer < 12; layer++) {
        mark(variants, layer, 4);
        cr_assert_eq(variants_choose(variants, 0xfff), layer);
    }
    mark(variants, 99, 0);
    cr_assert_eq(variants_choose(variants, 0xffc), 2);
    free(variants);
}

Test(variants, pay_only_for_arguments_that_recur)
{
    struct variants *variants = variants_create(NODES);

    for (int round = 0; round <= WARMUP; round++) {
        for (unsigned layer = 0; layer < 6; layer++) {
            mark(variants, layer, 2);
            cr_assert_eq(variants_would_pay(variants, NODES, WARMUP), round == WARMUP);
        }
    }
    for (int round = 0; round < 500; round++) {
        mark(variants, 50, NODES - 2);
        cr_assert_not(variants_would_pay(variants, NODES, WARMUP));
    }
    free(variants);
}

static struct seen_counts sightings;

Test(seen_counts, keep_a_recent_shape_among_many_in_its_set)
{
    for (uint64_t stranger = 1; stranger <= 100; stranger++) {
        seen_counts_find(&sightings, 5)->count++;
        cr_assert_eq(seen_counts_find(&sightings, 5 + stranger * SEEN_SETS)->count++, 0);
    }
    cr_assert_eq(seen_counts_find(&sightings, 5)->count, 100);
}

Test(seen_counts, double_the_warm_up_at_each_setback)
{
    struct seen_count sighting = {.count = WARMUP};

    cr_assert(seen_count_is_warm(&sighting, WARMUP));
    seen_count_note_loss(&sighting, false);
    sighting.count += 2 * WARMUP - 1;
    cr_assert_not(seen_count_is_warm(&sighting, WARMUP));
    sighting.count++;
    cr_assert(seen_count_is_warm(&sighting, WARMUP));
}
