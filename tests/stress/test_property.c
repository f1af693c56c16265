/* The property, for the first seeds. `soak` takes it further. */
#include <criterion/criterion.h>

#include "tests/stress/property.h"

enum {
    SEEDS = IS_SANITISED ? 12 : 80
};

static void check_seeds_from(uint32_t first)
{
    struct tally tallies[MODES] = {0};
    for (uint32_t i = 0; i < SEEDS / 2; i++) {
        char *complaint = property_check_seed(first + i, false, tallies);
        cr_assert_null(complaint, "%s", complaint);
    }

    /* The knobs often rule graphs out, and some programs are made to defeat them. */
    const struct tally *graph = &tallies[MODE_GRAPH];
    cr_expect_gt(graph->replayed, graph->launches / 20);
    cr_expect_gt(graph->patched, 0);
    cr_expect_gt(graph->evicted, 0);
    cr_expect_gt(tallies[MODE_AUTO].replayed, 0);
    cr_expect_gt(tallies[MODE_STEADY].replayed, tallies[MODE_STEADY].launches / 2);
}

/* Two tests, so that they run side by side. */
Test(property, holds_for_one_half_of_the_seeds)
{
    check_seeds_from(0);
}

Test(property, holds_for_the_other_half)
{
    check_seeds_from(SEEDS / 2);
}
