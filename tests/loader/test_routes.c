/* Every route to the driver leads to the right wrapper. */
#include <criterion/criterion.h>

#include "tests/loader/comparison.h"

static const struct run *look_up(const char *scenario)
{
    return compare((struct comparison){"lookups", .scenario = scenario});
}

static void expect_all_seen_and_replayed(const struct run *run)
{
    cr_expect_eq(run_stat(run, "launches"), LOOP_LAUNCHES);
    cr_expect(loop_was_replayed(run), "%s", run->stats);
}

Test(routes, exported_symbols)
{
    expect_all_seen_and_replayed(compare((struct comparison){.program = "linked"}));
}

Test(routes, dlsym_on_the_driver)
{
    expect_all_seen_and_replayed(look_up("by_handle"));
}

Test(routes, dlsym_in_the_default_scope)
{
    expect_all_seen_and_replayed(look_up("by_default_scope"));
}

Test(routes, dlsym_in_the_next_scope)
{
    expect_all_seen_and_replayed(look_up("by_next_scope"));
}

Test(routes, the_first_get_proc_address)
{
    expect_all_seen_and_replayed(look_up("by_address_v1"));
}

Test(routes, get_proc_address_of_itself_as_the_runtime_asks)
{
    expect_all_seen_and_replayed(look_up("by_address_v2"));
}

Test(routes, get_proc_address_of_its_older_self)
{
    expect_all_seen_and_replayed(look_up("by_address_v1_from_v2"));
}

Test(routes, a_future_version_whose_abis_are_the_known_ones)
{
    expect_all_seen_and_replayed(look_up("by_future_version"));
}

Test(routes, a_constructor_that_runs_before_ours_would)
{
    const struct run *run = compare((struct comparison){.program = "early"});

    cr_expect_eq(run_stat(run, "launches"), LOOP_LAUNCHES + STEP_LAUNCHES);
    cr_expect(loop_was_replayed(run));
}

Test(abis, odd_requests_get_the_answers_of_the_driver)
{
    look_up("odd_requests");
}

Test(abis, each_version_of_a_name_gets_its_own)
{
    const struct run *run = look_up("two_abis");

    cr_expect(loop_was_replayed(run));
    cr_expect_eq(run_calls(run, "cuCtxSynchronize_v2"), 2);
}

Test(abis, the_per_thread_variant_keeps_its_own_default_stream)
{
    const struct run *run = look_up("both_default_streams");

    cr_expect(loop_was_replayed(run));
    cr_expect_eq(run_stat(run, "direct.per_thread_stream"), 2L * STEP_LAUNCHES);
}

Test(abis, an_unknown_function_comes_after_held_work_with_all_its_arguments)
{
    const struct run *run = look_up("unknown_function");

    cr_expect(loop_was_replayed(run));
    cr_expect_eq(run_stat(run, "flushes.cuStreamProbe"), 2);
}

Test(abis, a_newer_one_by_version_comes_after_held_work)
{
    const struct run *run = look_up("newer_abi_by_address");

    cr_expect(loop_was_replayed(run));
    cr_expect_eq(run_stat(run, "flushes.cuMemsetD32Async"), 1);
}

Test(abis, a_newer_one_by_symbol_comes_after_held_work)
{
    const struct run *run = look_up("newer_abi_by_handle");

    cr_expect(loop_was_replayed(run));
    cr_expect_eq(run_stat(run, "flushes.cuMemsetD32Async_v2"), 1);
}
