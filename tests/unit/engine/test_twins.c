#include <criterion/criterion.h>
#include <stdlib.h>

#include "tracker/sightings.h"
#include "tracker/twins.h"

enum {
    NODES = 20,
    WARMUP = 3
};

static void mark(struct twins *twins, unsigned layer, unsigned noisy_nodes)
{
    static uint16_t noise = 10000;

    for (unsigned i = 0; i < NODES; i++)
        twins_marks(twins)[i] = i < noisy_nodes ? noise++ : (uint16_t)(layer * NODES + i + 1);
}

Test(twins, finds_each_layer_its_own_graph_and_gives_strangers_the_first)
{
    struct twins *twins = twins_create(NODES);

    for (unsigned layer = 0; layer < 12; layer++) {
        mark(twins, layer, 4);
        twins_assign(twins, layer);
    }
    for (unsigned layer = 0; layer < 12; layer++) {
        mark(twins, layer, 4);
        cr_assert_eq(twins_choose(twins, 0xfff), layer);
    }
    mark(twins, 99, 0);
    cr_assert_eq(twins_choose(twins, 0xffc), 2);
    free(twins);
}

Test(twins, pay_only_for_arguments_that_recur)
{
    struct twins *twins = twins_create(NODES);

    for (int round = 0; round <= WARMUP; round++) {
        for (unsigned layer = 0; layer < 6; layer++) {
            mark(twins, layer, 2);
            cr_assert_eq(twins_would_pay(twins, NODES, WARMUP), round == WARMUP);
        }
    }
    for (int round = 0; round < 500; round++) {
        mark(twins, 50, NODES - 2);
        cr_assert_not(twins_would_pay(twins, NODES, WARMUP));
    }
    free(twins);
}

static struct sightings sightings;

Test(sightings, keep_a_recent_shape_among_many_in_its_set)
{
    for (uint64_t stranger = 1; stranger <= 100; stranger++) {
        sightings_find(&sightings, 5)->count++;
        cr_assert_eq(sightings_find(&sightings, 5 + stranger * SIGHTING_SETS)->count++, 0);
    }
    cr_assert_eq(sightings_find(&sightings, 5)->count, 100);
}

Test(sightings, double_the_warm_up_at_each_setback)
{
    struct sighting sighting = {.count = WARMUP};

    cr_assert(sighting_is_warm(&sighting, WARMUP));
    sighting_note_loss(&sighting, false);
    sighting.count += 2 * WARMUP - 1;
    cr_assert_not(sighting_is_warm(&sighting, WARMUP));
    sighting.count++;
    cr_assert(sighting_is_warm(&sighting, WARMUP));
}
