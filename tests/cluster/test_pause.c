/* A pause changes no result, holds nothing while it lasts, and leaves replay as it was. */
#include <criterion/criterion.h>

#include "tests/behaviour/run.h"
#include "tests/programs/program.h"

/* No deadline may do a pause's work for it. */
#define KNOBS "CGSHIM_MODE=graph CGSHIM_MAX_HOLD_US=10000000 CGSHIM_MAX_AGE_US=10000000"

enum {
    LOOP = STEPS * CHAIN
};

/* Each case has at least two loops outside any pause. Returns how many launches were inside one. */
static long paused_launches(const char *name)
{
    struct command command = {.program = "tests/cluster/pausing", .arguments = {name}};
    struct run plain = run_command(command);

    command.environment = KNOBS;
    command.with_library = true;

    struct run run = run_command(command);
    long paused = run_stat(&run, "direct.paused");

    cr_expect(plain.status == 0 && run.status == 0, "%s%s", plain.err, run.err);
    cr_expect_str_not_empty(plain.out);
    cr_expect_str_eq(run.out, plain.out);
    cr_expect_str_empty(run.err);
    cr_expect_gt(run_stat(&run, "replayed"), LOOP * 3 / 2, "%s", run.stats);
    run_free(&plain);
    run_free(&run);
    return paused;
}

Test(pauses, nest_and_an_unmatched_end_does_nothing)
{
    cr_expect_eq(paused_launches("nested"), LOOP);
}

Test(pauses, may_begin_before_cuda_starts)
{
    cr_expect_geq(paused_launches("before_cuda"), LOOP);
}

Test(pauses, send_what_is_held)
{
    cr_expect_eq(paused_launches("sends"), 0);
}

Test(pauses, are_safe_in_a_host_function)
{
    cr_expect_leq(paused_launches("in_host_function"), LOOP);
}

Test(pauses, are_safe_in_a_forked_child)
{
    cr_expect_eq(paused_launches("in_child"), 0);
}

Test(pauses, may_race_with_launches_and_each_other)
{
    cr_expect_leq(paused_launches("racing"), 4L * LOOP);
}
