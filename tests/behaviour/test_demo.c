/* The demo program, which finds the driver through dlopen and cuGetProcAddress. */
#include <criterion/criterion.h>
#include <string.h>

#include "tests/behaviour/run.h"

enum {
    LAUNCHES = 30 * 200,
    EXIT_NO_GPU = 3
};

static struct run run_demo(bool with_library, const char *environment)
{
    return run_command((struct command){.program = "examples/demo",
                                        .arguments = {"30"},
                                        .environment = environment,
                                        .with_library = with_library});
}

/* Returns how many launches were replayed. */
static long compare(const char *environment, int status)
{
    struct run plain = run_demo(false, environment);
    struct run shimmed = run_demo(true, environment);
    cr_expect_eq(plain.status, status, "%s", plain.err);
    cr_expect_eq(shimmed.status, status, "%s", shimmed.err);
    cr_expect_str_eq(shimmed.out, plain.out);
    if (status == 0)
        cr_expect(strstr(plain.out, "checksum: "));
    else
        cr_expect_str_eq(shimmed.err, plain.err);
    long replayed = run_stat(&shimmed, "replayed");
    run_free(&plain);
    run_free(&shimmed);
    return replayed;
}

Test(demo, is_replayed_with_default_knobs)
{
    cr_expect_gt(compare("", 0), LAUNCHES / 2);
}

Test(demo, is_not_replayed_in_modes_without_graphs)
{
    cr_expect_eq(compare("CGSHIM_MODE=off", 0), 0);
    cr_expect_eq(compare("CGSHIM_MODE=direct CGSHIM_THREAD=off", 0), 0);
}

Test(demo, says_when_there_is_no_device)
{
    compare("SIM_DEVICES=0", EXIT_NO_GPU);
}

/* A machine that does have a driver shows it no device. */
Test(demo, says_when_there_is_no_driver)
{
    compare("LD_LIBRARY_PATH= CUDA_VISIBLE_DEVICES=", EXIT_NO_GPU);
}
