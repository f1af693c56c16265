/* One test for each row of scenarios.def, on the simulated driver. */
#include <criterion/criterion.h>

#include "tests/behaviour/verdict.h"

static void expect_sound(const struct scenario *scenario)
{
    struct trial trial = {.variant_count = IS_SANITISED ? variant_count / 2 : variant_count};
    struct verdict verdict = judge(scenario, trial);
    cr_expect_null(verdict.complaint, "%s", verdict.complaint);
    free(verdict.complaint);
}

#define SCENARIO(suite, test, ...)                                               \
    Test(suite, test)                                                            \
    {                                                                            \
        expect_sound(&(struct scenario){.name = #suite "/" #test, __VA_ARGS__}); \
    }
#include "tests/programs/scenarios.def"
