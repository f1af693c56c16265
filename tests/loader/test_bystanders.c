/* Whoever has no business with CUDA sees no change. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/loader/comparison.h"

#define LATER_PRELOAD PROGRAMS "liblater_preload.so"

static void expect_no_change(const char *scenario)
{
    compare((struct comparison){"bystander", .scenario = scenario});
}

/* The scenario prints how many threads and descriptors it has. */
static void expect_no_trace(const char *scenario, bool with_log)
{
    char directory[] = "/tmp/cgshim-test-XXXXXX";

    cr_assert_not_null(mkdtemp(directory));

    char *files = format("CGSHIM_STATS=%s/stats CGSHIM_DUMP=%s/dump", directory, directory);
    char *all =
        format("%s CGSHIM_LOG_FILE=%s/log CGSHIM_LOG=debug CGSHIM_MDOE=1", files, directory);

    compare((struct comparison){"bystander", scenario, .environment = with_log ? all : files});
    cr_expect_eq(rmdir(directory), 0, "files were created in %s", directory);
    free(files);
    free(all);
}

Test(bystanders, without_cuda_there_is_no_thread_no_line_and_no_file)
{
    expect_no_trace("no_cuda", true);
}

Test(bystanders, nor_with_a_driver_that_is_loaded_but_never_initialised)
{
    expect_no_trace("driver_loaded_only", false);
}

Test(bystanders, our_exports_do_not_pass_for_a_driver)
{
    expect_no_change("no_driver");
}

Test(bystanders, our_exports_do_not_pass_for_a_driver_in_the_next_scope)
{
    expect_no_change("no_driver_next");
}

Test(bystanders, a_plugin_keeps_its_scopes_and_the_program_its_run_path)
{
    expect_no_change("plugin_scope");
}

Test(bystanders, names_that_only_look_like_the_drivers_are_untouched)
{
    expect_no_change("similar_names");
}

Test(bystanders, dlerror_and_errno_tell_only_of_the_programs_own_calls)
{
    expect_no_change("errors");
}

Test(bystanders, a_later_preload_finds_the_next_definition_and_not_itself)
{
    const struct run *run =
        compare((struct comparison){"bystander", "page_size", .preload_after = LATER_PRELOAD});

    cr_expect_eq(strtol(run->out, NULL, 10), getpagesize() + 1);
}

Test(bystanders, an_unrelated_preload_does_not_stop_replay)
{
    cr_expect(
        loop_was_replayed(compare((struct comparison){"linked", .preload_after = LATER_PRELOAD})));
}
