/* One test for each row of scenarios.def, on the simulated driver. */
#include <criterion/criterion.h>

#include "tests/behaviour/verdict.h"

enum {
    ROTATED_VARIANTS = 3
};

/* Under a sanitizer each has the first setting, and by its row one of the next few. */
static void expect_sound(const struct scenario *scenario, size_t row)
{
    struct trial trial = {.variant_count = IS_SANITISED ? 2 : variant_count,
                          .skipped_variants = IS_SANITISED ? row % ROTATED_VARIANTS : 0};
    /* What these show happens only under `auto`, which is the second setting. */
    if (scenario->only_in_auto)
        trial.skipped_variants = 0;
    struct verdict verdict = judge(scenario, trial);
    cr_expect_null(verdict.complaint, "%s", verdict.complaint);
    free(verdict.complaint);
}

#define SCENARIO(suite, test, ...)                                                            \
    Test(suite, test)                                                                         \
    {                                                                                         \
        expect_sound(&(struct scenario){.name = #suite "/" #test, __VA_ARGS__}, __COUNTER__); \
    }
#include "tests/programs/scenarios.def"
