#include <criterion/criterion.h>

#include "util/ticks.h"

static const struct reading before = {.ns = 1000, .ticks = 50000};
static const struct reading after = {.ns = 2000, .ticks = 53000};

Test(ticks, place_a_stamp_between_two_readings)
{
    cr_expect_eq(ticks_to_ns(50750, before, after), 1250);
    cr_expect_eq(ticks_to_ns(51500, before, after), 1500);
}

Test(ticks, keep_a_stamp_from_a_core_that_disagrees_within_them)
{
    cr_expect_eq(ticks_to_ns(7, before, after), before.ns);
    cr_expect_eq(ticks_to_ns(UINT64_MAX, before, after), after.ns);
}

Test(ticks, survive_a_counter_that_stood_still_or_went_back)
{
    cr_expect_eq(ticks_to_ns(50000, before, (struct reading){2000, 50000}), before.ns);
    cr_expect_eq(ticks_to_ns(50001, before, (struct reading){2000, 9}), after.ns);
}

Test(ticks, stay_exact_after_a_year_asleep)
{
    uint64_t year_ns = 365ULL * 24 * 3600 * NS_PER_S;
    struct reading woken = {before.ns + year_ns, before.ticks + 3 * year_ns};
    uint64_t age_ns = woken.ns - ticks_to_ns(woken.ticks - 3000, before, woken);

    cr_expect(age_ns == 999 || age_ns == 1000);
}
