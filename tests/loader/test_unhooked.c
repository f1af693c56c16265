/* Where calls can go round the library, or another hook must see them, it says so and gives way. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "tests/loader/comparison.h"

#define EXPORT_LIMITER PROGRAMS "libexport_limiter.so"
#define DLSYM_LIMITER PROGRAMS "libdlsym_limiter.so"

/* Each replays a loop and one more step, opens an unhooked path, and launches as much again. */
static void expect_replay_to_end(const char *scenario, const char *warning)
{
    const struct run *run = compare((struct comparison){"unhooked", scenario, .warning = warning});

    cr_expect(loop_was_replayed(run));
    cr_expect_leq(run_stat(run, "replayed"), LOOP_LAUNCHES + STEP_LAUNCHES);
    cr_expect(run_passed_through(run));
}

static void expect_limiter_to_see_all(struct comparison comparison)
{
    comparison.warning = "_limiter.so";

    const struct run *run = compare(comparison);
    char *seen = format("the limiter saw %d launches", LOOP_LAUNCHES);

    cr_expect(strstr(run->out, seen), "%s", run->out);
    cr_expect_eq(run_calls(run, "cuGraphLaunch"), 0);
    cr_expect(run_passed_through(run));
    free(seen);
}

Test(unhooked, the_launches_of_an_ordinary_plugin_are_seen)
{
    const struct run *run = compare((struct comparison){"unhooked", .scenario = "ordinary_plugin"});

    cr_expect_eq(run_stat(run, "launches"), 2 * LOOP_LAUNCHES + STEP_LAUNCHES + STEPS);
    cr_expect_gt(run_stat(run, "replayed"), LOOP_LAUNCHES * 3 / 2);
}

Test(unhooked, deepbind_before_cuda_starts)
{
    const struct run *run =
        compare((struct comparison){"unhooked", "deep_plugin_first", .warning = "RTLD_DEEPBIND"});

    cr_expect_eq(run_stat(run, "replayed"), 0);
    cr_expect(run_passed_through(run));
}

Test(unhooked, deepbind_of_a_plugin_that_looks_the_driver_up)
{
    expect_replay_to_end("deep_plugin_later", "RTLD_DEEPBIND");
}

Test(unhooked, deepbind_of_a_plugin_that_is_linked_against_the_driver)
{
    expect_replay_to_end("deep_linked_plugin", "RTLD_DEEPBIND");
}

Test(unhooked, deepbind_of_an_unrelated_plugin_does_not_stop_replay)
{
    cr_expect(loop_was_replayed(
        compare((struct comparison){"unhooked", .scenario = "deep_unrelated_plugin"})));
}

Test(unhooked, dlmopen)
{
    expect_replay_to_end("new_namespace", "dlmopen");
}

Test(unhooked, optix)
{
    expect_replay_to_end("optix", "OptiX");
}

Test(unhooked, an_import_of_an_unknown_driver_function)
{
    expect_replay_to_end("newer_import", "newer than cgshim");
}

Test(unhooked, an_import_that_is_only_named_like_one_does_not_stop_replay)
{
    cr_expect(
        loop_was_replayed(compare((struct comparison){"unhooked", .scenario = "similar_import"})));
}

Test(other_hooks, by_exports_before_us)
{
    expect_limiter_to_see_all((struct comparison){"linked", .preload_before = EXPORT_LIMITER});
}

Test(other_hooks, by_exports_after_us)
{
    expect_limiter_to_see_all((struct comparison){"linked", .preload_after = EXPORT_LIMITER});
}

Test(other_hooks, by_dlsym_before_us)
{
    expect_limiter_to_see_all(
        (struct comparison){"lookups", "by_handle", .preload_before = DLSYM_LIMITER});
}

Test(other_hooks, by_dlsym_after_us)
{
    expect_limiter_to_see_all(
        (struct comparison){"lookups", "by_handle", .preload_after = DLSYM_LIMITER});
}

Test(other_hooks, by_rewriting_our_entries_as_ucx_does)
{
    const struct run *run = compare((struct comparison){.program = "patcher"});

    cr_expect(loop_was_replayed(run));
    cr_expect_eq(run_stat(run, "flushes.cuMemFree"), 1);
}
