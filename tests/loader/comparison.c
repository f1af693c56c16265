/* Runs one of the loader programs without and with the library. */
#include "tests/loader/comparison.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/sim/future.h"

/* With the deadlines this far off, they cannot make up for a flush that is missing. */
#define KNOBS "CGSHIM_MODE=graph CGSHIM_MAX_HOLD_US=10000000 CGSHIM_MAX_AGE_US=10000000"

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static struct run run_once(const struct comparison *comparison, bool with_library)
{
    char *program = format(PROGRAMS "%s", comparison->program);
    char *environment =
        format(KNOBS " SIM_DRIVER_VERSION=%d LD_PRELOAD=%s:%s:%s %s", FUTURE_VERSION,
               or_empty(comparison->preload_before), with_library ? "./libcgshim.so" : "",
               or_empty(comparison->preload_after), or_empty(comparison->environment));
    struct run run = run_command((struct command){.program = program,
                                                  .arguments = {comparison->scenario},
                                                  .environment = environment,
                                                  .with_library = with_library});

    free(program);
    free(environment);
    return run;
}

static void expect_log(const char *log, const char *warning)
{
    if (!warning) {
        cr_expect_str_empty(log, "the library said: %s", log);
        return;
    }
    cr_expect(strstr(log, warning), "no \"%s\" in: %s", warning, log);
    cr_expect_eq(strchr(log, '\n'), strrchr(log, '\n'), "more than one line: %s", log);
}

const struct run *compare(struct comparison comparison)
{
    static struct run shimmed;
    char *build_directory = build_path(".");

    cr_assert_eq(chdir(build_directory), 0);
    free(build_directory);

    struct run plain = run_once(&comparison, false);

    cr_assert(plain.status == 0 && *plain.out, "it fails without the library: %s", plain.err);
    run_free(&shimmed);
    shimmed = run_once(&comparison, true);
    cr_assert_eq(shimmed.status, 0, "status %d: %s", shimmed.status, shimmed.err);
    cr_expect_str_eq(shimmed.out, plain.out);
    expect_log(shimmed.err, comparison.warning);
    run_free(&plain);
    return &shimmed;
}

bool loop_was_replayed(const struct run *run)
{
    return run_stat(run, "replayed") >= LOOP_LAUNCHES * 9 / 10;
}
