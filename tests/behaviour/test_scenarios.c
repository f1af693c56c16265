/* One test for each row of scenarios.def, on the simulated driver, in every variant. */
#include <criterion/criterion.h>

#include "tests/behaviour/verdict.h"

static void expect_sound(const struct scenario *scenario)
{
    struct verdict verdict = judge(scenario, (struct trial){.variant_count = variant_count});
    cr_expect_null(verdict.complaint, "%s", verdict.complaint);
    free(verdict.complaint);
}

#define SCENARIO(suite, test, ...)                                               \
    Test(suite, test)                                                            \
    {                                                                            \
        expect_sound(&(struct scenario){.name = #suite "/" #test, __VA_ARGS__}); \
    }
#include "tests/programs/scenarios.def"
