/* Makes each call and each allocation of the library's fail in turn, under the tour program. */
#include <criterion/criterion.h>
#include <cuda.h>
#include <stdio.h>
#include <string.h>

#include "tests/behaviour/verdict.h"
#include "tests/stress/dice.h"
#include "tests/stress/property.h"

#define REFUSAL "the driver refused"

/* The deadline is far off so that, whatever the load, each run makes much the same calls. */
#define EAGER "CGSHIM_MODE=graph CGSHIM_WARMUP=1 CGSHIM_MIN_NODES=2 CGSHIM_MAX_HOLD_US=1000000 "

struct setting {
    const char *knobs;
    bool with_dump;
    CUresult code;
    bool calls_libraries; /* instead of making the tour */
};

static const struct setting lean = {EAGER "CGSHIM_THREAD=on CGSHIM_AUDIT=off", false,
                                    .code = CUDA_ERROR_UNKNOWN};
static const struct setting laden = {
    EAGER "CGSHIM_THREAD=off CGSHIM_AUDIT=error CGSHIM_REALIGN=copy CGSHIM_BACKTRACE=on", true,
    .code = CUDA_ERROR_OUT_OF_MEMORY};

struct site {
    char name[64];
    long calls, failures;
};

struct fault {
    const char *site;
    long first, period;
};

/* Reads the next line that inject.c printed, and returns the text after it, or NULL. */
static const char *next_site(const char *text, struct site *site)
{
    char *rest;
    text = strstr(text, "site ");
    if (!text)
        return NULL;
    text += strlen("site ");
    int length = (int)strcspn(text, " ");
    snprintf(site->name, sizeof site->name, "%.*s", length, text);
    site->calls = strtol(text + length, &rest, 10);
    site->failures = strtol(rest, &rest, 10);
    return rest;
}

static struct site site_named(const struct run *run, const char *name)
{
    struct site site;
    for (const char *at = run->err; (at = next_site(at, &site));)
        if (strcmp(site.name, name) == 0)
            return site;
    return (struct site){0};
}

static struct command tour_of(const struct setting *setting, bool traces)
{
    if (setting->calls_libraries)
        return (struct command){.program = "tests/libraries/mix", .arguments = {"1", "100"}};
    return (struct command){.program = RANDOM_PROGRAM, .arguments = {"0", traces ? "trace" : NULL}};
}

static struct run run_plain(const struct setting *setting)
{
    return run_command(tour_of(setting, false));
}

static struct run run_tour(const struct setting *setting, struct fault fault, bool traces)
{
    char *library = build_path(FAULTY_LIBRARY);
    char *environment = format("%s LD_PRELOAD=%s FAULT=%s:%ld:%ld:%d", setting->knobs, library,
                               fault.site, fault.first, fault.period, setting->code);
    struct command command = tour_of(setting, traces);
    command.environment = environment;
    command.with_library = true;
    command.with_dump = setting->with_dump;
    struct run run = run_command(command);
    free(environment);
    free(library);
    return run;
}

static bool is_among(const char *name, const char *const *names, size_t count)
{
    while (count > 0 && strcmp(name, names[count - 1]) != 0)
        count--;
    return count > 0;
}

/* Held work has no other way to the GPU. */
static const char *const senders[] = {
    "cuLaunchKernel",   "cuLaunchKernelEx",  "cuMemcpyDtoDAsync", "cuMemcpyHtoDAsync",
    "cuMemsetD8Async",  "cuMemsetD16Async",  "cuMemsetD32Async",  "cuCtxSetCurrent",
    "cuEventRecord",    "cuStreamWaitEvent", "cuEventDestroy",    "cuMemFreeAsync",
    "cuLaunchHostFunc", "cuMemcpyDtoHAsync",
};

/* Returns how many calls failed. */
static long expect_no_harm(const struct setting *setting, struct fault fault,
                           const struct run *plain)
{
    struct run run = run_tour(setting, fault, false);
    char *harm = property_compare(plain, &run);
    struct site site = site_named(&run, fault.site);
    const char *listing = strstr(run.err, "site ");
    cr_expect_null(harm, "FAULT=%s:%ld:%ld:%d %s: %s\n%.*s", fault.site, fault.first, fault.period,
                   setting->code, setting->knobs, harm, listing ? (int)(listing - run.err) : 4000,
                   run.err);
    free(harm);
    run_free(&run);
    return site.failures;
}

/* Returns whether any call failed. Timing decides whether a few sites are reached at all. */
static bool fail_site(const struct setting *setting, const struct site *site,
                      const struct run *plain)
{
    const struct fault faults[] = {
        {site->name, 1, 0},
        {site->name, 2, 3},
        {site->name, site->calls / 2 + 1, 0},
        {site->name, 1, 1},
    };
    size_t count = LENGTH(faults) - is_among(site->name, senders, LENGTH(senders));
    if (site->calls == 1 || IS_SANITISED)
        return expect_no_harm(setting, faults[site->calls > 1], plain) > 0;

    long failures = 0;
    for (size_t i = 0; i < count; i++)
        failures += expect_no_harm(setting, faults[i], plain);
    return failures > 0;
}

static struct run take_census(const struct setting *setting)
{
    struct run census = run_tour(setting, (struct fault){.site = "none"}, false);
    cr_assert_eq(census.status, 0, "%s", census.err);
    cr_assert_gt(run_stat(&census, "replayed"), 0);
    cr_assert_eq(run_stat(&census, "library_calls.skipped") > 0, setting->calls_libraries);
    return census;
}

static void fail_each_site(const struct setting *setting, bool in_driver)
{
    struct run plain = run_plain(setting);
    struct run census = take_census(setting);
    struct site site;
    int tried = 0;
    int struck = 0;
    for (const char *at = census.err; (at = next_site(at, &site));) {
        if (site.calls > 0 && (strncmp(site.name, "cu", 2) == 0) == in_driver) {
            struck += fail_site(setting, &site, &plain);
            tried++;
        }
    }
    cr_expect_gt(tried, 10);
    cr_expect_geq(struck, tried * 3 / 4);
    run_free(&census);
    run_free(&plain);
}

Test(faults, in_driver_calls_do_no_harm)
{
    fail_each_site(&lean, true);
}

Test(faults, in_driver_calls_do_no_harm_with_a_dump_an_audit_and_copies)
{
    fail_each_site(&laden, true);
}

/* What goes wrong after a failed allocation is for AddressSanitizer to find. */
#ifndef __SANITIZE_THREAD__
Test(faults, in_allocations_do_no_harm)
{
    fail_each_site(&lean, false);
}

Test(faults, in_allocations_do_no_harm_with_a_dump_an_audit_and_copies)
{
    fail_each_site(&laden, false);
}

Test(faults, in_allocations_do_no_harm_to_library_calls)
{
    fail_each_site(&(struct setting){EAGER, .code = CUDA_ERROR_UNKNOWN, .calls_libraries = true},
                   false);
}
#endif

/* The copy back comes after the launch, so it is too late to do without it. */
Test(faults, in_aligned_copies_that_are_not_held_do_no_harm)
{
    const struct setting blocking = {"CUDA_LAUNCH_BLOCKING=1 CGSHIM_REALIGN=copy", false,
                                     .code = CUDA_ERROR_UNKNOWN};
    struct run plain = run_plain(&lean);
    for (long first = 1; first <= 4; first++)
        cr_expect_gt(
            expect_no_harm(&blocking, (struct fault){"cuMemcpyDtoDAsync", first, 0}, &plain), 0);
    run_free(&plain);
}

/* The tour destroys no stream that is sure to be busy. */
static const char *const followers[] = {"cuEventCreate", "cuEventRecord", "cuEventQuery",
                                        "cuEventDestroy"};

/* For a site that the tour does not reach. Its first call fails, and others by the period. */
static struct run expect_no_harm_to(struct command command, const char *site, long period)
{
    struct run plain = run_command(command);
    char *library = build_path(FAULTY_LIBRARY);
    char *environment = format(EAGER "SIM_INSTANTIATE_WAITS=1 LD_PRELOAD=%s FAULT=%s:1:%ld:%d",
                               library, site, period, CUDA_ERROR_UNKNOWN);
    command.environment = environment;
    command.with_library = true;
    struct run run = run_command(command);
    cr_expect(run.status == 0 && strcmp(run.out, plain.out) == 0, "%s: %s", site, run.err);
    free(environment);
    free(library);
    run_free(&plain);
    return run;
}

Test(faults, in_following_a_destroyed_stream_do_no_harm)
{
    const struct command command = {.program = CORNERS_PROGRAM,
                                    .arguments = {"waiting_kernel_on_a_destroyed_stream"}};
    for (size_t i = 0; i < LENGTH(followers); i++) {
        struct run run = expect_no_harm_to(command, followers[i], 0);
        cr_expect_eq(site_named(&run, followers[i]).failures, 1);
        run_free(&run);
    }
}

Test(faults, in_standing_in_for_a_per_thread_stream_do_no_harm)
{
    const struct command command = {.program = SCENARIO_PROGRAM,
                                    .arguments = {"per_thread/long_runs"}};
    struct run once = expect_no_harm_to(command, "cuStreamCreate", 0);
    struct run always = expect_no_harm_to(command, "cuStreamCreate", 1);
    cr_expect_eq(site_named(&once, "cuStreamCreate").failures, 1);
    cr_expect_gt(run_stat(&once, "replayed"), 0);
    cr_expect_eq(run_stat(&always, "replayed"), 0);
    cr_expect_gt(run_stat(&always, "direct.per_thread_stream"), 0);
    run_free(&once);
    run_free(&always);
}

static const char *const getters[] = {"cuCtxGetLimit", "cuCtxGetCacheConfig"};

Test(faults, in_asking_for_a_contexts_settings_do_no_harm)
{
    const struct command command = {.program = SCENARIO_PROGRAM,
                                    .arguments = {"conditions/same_settings_at_every_step"}};
    for (size_t i = 0; i < LENGTH(getters); i++) {
        struct run run = expect_no_harm_to(command, getters[i], 1);
        cr_expect_gt(site_named(&run, getters[i]).failures, 1);
        cr_expect_gt(run_stat(&run, "graphs_evicted"), 1, "each call must count as a change");
        run_free(&run);
    }
}

/* The limit is then set on unknown code, while the launches' own handle stays known. */
Test(faults, in_naming_a_function_do_not_hide_its_new_limit)
{
    const struct command command = {.program = SCENARIO_PROGRAM,
                                    .arguments = {"launches/limit_lowered_by_other_handle"}};
    struct run run = expect_no_harm_to(command, "cuFuncGetName", 1);
    cr_expect_gt(site_named(&run, "cuFuncGetName").failures, 1);
    cr_expect_not_null(strstr(run.out, "over the limit: 1\n"));
    run_free(&run);
}

Test(faults, can_reach_every_driver_function)
{
    /* These serve only the CUDA runtime, a fault, `auto`, and per-thread streams. */
    static const char *const out_of_reach[] = {"cuDeviceGetCount", "cuGetErrorName",
                                               "cuEventSynchronize", "cuStreamCreate"};
    struct run censuses[] = {take_census(&lean), take_census(&laden)};
    struct site site;
    for (const char *at = censuses[0].err; (at = next_site(at, &site));)
        cr_expect(site.calls || site_named(&censuses[1], site.name).calls ||
                      is_among(site.name, out_of_reach, LENGTH(out_of_reach)) ||
                      is_among(site.name, followers, LENGTH(followers)) ||
                      is_among(site.name, getters, LENGTH(getters)),
                  "the tour never leads to %s", site.name);
    run_free(&censuses[0]);
    run_free(&censuses[1]);
}

Test(faults, that_persist_in_held_work_are_logged_and_returned_by_the_next_wait)
{
    const char *others = getenv("TSAN_OPTIONS");
    char *options = format("%s:suppressions='%s'", others ? others : "", UNORDERED_SUPPRESSIONS);
    setenv("TSAN_OPTIONS", options, 1);
    free(options);
    for (size_t i = 0; i < LENGTH(senders); i++) {
        struct run run = run_tour(&lean, (struct fault){senders[i], 1, 1}, true);
        const char *logged = strstr(run.err, REFUSAL);
        const char *wait = logged ? strstr(logged, "\nwait ") : NULL;
        cr_assert_not_null(wait, "%s: no refusal was logged before a wait: %.4000s", senders[i],
                           logged ? logged : run.err);
        cr_expect_eq(strtol(strchr(wait, ':') + 1, NULL, 10), lean.code, "%s:%.40s", senders[i],
                     wait);
        cr_expect_eq(run.status, EXIT_FAILURE, "%s", senders[i]);
        cr_expect(run_passed_through(&run), "%s", senders[i]);
        run_free(&run);
    }
}
