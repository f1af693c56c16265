/* Loading the knobs from the environment. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "shim/report/knobs.h"
#include "tests/unit/report/scratch.h"

TestSuite(knobs, .init = scratch_enter, .fini = scratch_leave);

Test(knobs, good_values_are_taken_in_silence)
{
    load_knobs("MODE", "Observe", "WARMUP", "9", "NVTX", "yes", "EXCLUDE", "a*");
    setenv("CGSHIM_EXCLUDE", "changed", 1);
    cr_expect_eq(knobs.mode, MODE_OBSERVE);
    cr_expect_eq(knobs.warmup, 9);
    cr_expect(knobs.nvtx);
    cr_expect_str_eq(knobs.exclude, "a*");
    cr_expect_eq(knobs.audit, AUDIT_WARN);
    cr_expect_null(knobs.dump);
    cr_expect_str_empty(logged());
}

Test(knobs, a_bad_value_is_named_with_what_is_allowed)
{
    load_knobs("THREAD", "maybe", "ALIGN", "24");
    cr_expect_eq(knobs.thread, THREAD_AUTO);
    cr_expect_eq(knobs.align, 16);
    expect_part(logged(),
                "CGSHIM_THREAD=\"maybe\": it takes auto, on, off or nap; it stays auto\n");
    expect_part(logged(), "CGSHIM_ALIGN=\"24\": it takes a power of two from 2 to 256");
    cr_expect_eq(occurrences(logged(), "\n"), 2);
}

Test(knobs, a_misspelt_name_gets_one_warning)
{
    setenv("cgshim_warmup", "9", 1);
    load_knobs("MDOE", "off");
    cr_expect_eq(knobs.mode, MODE_AUTO);
    expect_part(logged(), "CGSHIM_MDOE, which is not a knob: did you mean CGSHIM_MODE?");
    expect_part(logged(), "cgshim_warmup, which is not a knob: did you mean CGSHIM_WARMUP?");
    cr_expect_eq(occurrences(logged(), "\n"), 2);
}

Test(knobs, a_chosen_minimum_raises_the_default_maximum)
{
    load_knobs("MIN_NODES", "1000");
    cr_expect_eq(knobs.min_nodes, 1000);
    cr_expect_eq(knobs.max_nodes, 1000);
    cr_expect_str_empty(logged());
}

Test(knobs, a_chosen_maximum_lowers_the_default_minimum)
{
    load_knobs("MAX_NODES", "1");
    cr_expect_eq(knobs.min_nodes, 1);
    cr_expect_str_empty(logged());
}

Test(knobs, bounds_that_contradict_each_other_are_named)
{
    load_knobs("MIN_NODES", "50", "MAX_NODES", "20");
    cr_expect_eq(knobs.min_nodes, 20);
    cr_expect_eq(knobs.max_nodes, 20);
    expect_part(logged(), "CGSHIM_MIN_NODES=50 is above CGSHIM_MAX_NODES=20");
}

Test(knobs, those_that_differ_from_the_default_are_echoed_at_info)
{
    load_knobs("LOG", "INFO", "MODE", "auto", "BACKTRACE", "1");
    expect_part(logged(), "info: CGSHIM_LOG=info\n");
    expect_part(logged(), "info: CGSHIM_BACKTRACE=on\n");
    cr_expect_eq(occurrences(logged(), "\n"), 2);
}
