/* The shortcut past a shared CUDA runtime changes nothing that the program can see. */
#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/loader/comparison.h"

static long launches_through_runtime(const char *knob)
{
    char path[] = "/tmp/cgshim-count-XXXXXX";
    char count[16] = "";
    int file = mkstemp(path);
    char *environment = format("COUNT_FILE=%s %s", path, knob);

    cr_assert(loop_was_replayed(
        compare((struct comparison){"on_runtime", "steady", .environment = environment})));
    cr_assert_gt(read(file, count, sizeof count - 1), 0);
    close(file);
    unlink(path);
    free(environment);
    return strtol(count, NULL, 10);
}

Test(runtime, repeated_launches_go_past_it_unless_told_not_to)
{
    cr_expect_lt(launches_through_runtime("CGSHIM_SHORTCUTS=on"), LOOP_LAUNCHES / 4);
    cr_expect_eq(launches_through_runtime("CGSHIM_SHORTCUTS=off"), LOOP_LAUNCHES);
}

Test(runtime, an_invalid_launch_sets_its_last_error_and_counts_once)
{
    const struct run *run =
        compare((struct comparison){"on_runtime", .scenario = "invalid_launch"});

    cr_expect(loop_was_replayed(run));
    cr_expect_eq(run_stat(run, "launches"), 2 * LOOP_LAUNCHES + 2);
}

Test(runtime, is_asked_again_after_an_unload)
{
    cr_expect(loop_was_replayed(compare((struct comparison){"on_runtime", .scenario = "reload"})));
}

Test(runtime, its_device_follows_the_context)
{
    cr_expect(loop_was_replayed(
        compare((struct comparison){"on_runtime", "two_devices", .environment = "SIM_DEVICES=2"})));
}
