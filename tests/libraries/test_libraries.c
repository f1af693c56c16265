/* Skipping calls of cuBLAS and cuDNN changes nothing that a program can see. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "tests/behaviour/run.h"
#include "tests/libraries/scenarios.h"

#define FOLDER "tests/libraries/"
#define SCENARIOS FOLDER "library_scenarios"

enum {
    /* Of REPEATS: three to learn the call, and a check. */
    SKIPS = REPEATS - 4
};

static struct run last;

/* Returns the run with the library, which stays valid until the next call. */
static const struct run *compare_command(struct command command, const char *warning)
{
    const char *environment = command.environment;
    struct run plain = run_command(command);

    cr_assert(plain.status == 0 && *plain.out, "it fails without the library: %s", plain.err);
    command.with_library = true;
    run_free(&last);
    last = run_command(command);
    cr_assert_eq(last.status, 0, "%s: status %d: %s", environment, last.status, last.err);
    cr_expect_str_eq(last.out, plain.out, "the results differ under %s", environment);
    if (warning)
        cr_expect(strstr(last.err, warning), "no \"%s\" in: %s", warning, last.err);
    else
        cr_expect_str_empty(last.err, "%s", last.err);
    run_free(&plain);
    return &last;
}

static const struct run *compare_warned(const char *scenario, const char *environment,
                                        const char *warning)
{
    return compare_command((struct command){SCENARIOS, {scenario}, .environment = environment},
                           warning);
}

static const struct run *compare(const char *scenario, const char *environment)
{
    return compare_warned(scenario, environment, NULL);
}

/* Of the last run. */
static long calls(const char *outcome)
{
    char *path = format("library_calls.%s", outcome);
    long count = run_stat(&last, path);

    free(path);
    return count;
}

#define EXPECT_CALLS(outcome, relation, count) \
    cr_expect(calls(outcome) relation(long)(count), "%s: %ld", outcome, calls(outcome))

Test(libraries, a_steady_loop_is_skipped_and_replayed)
{
    const struct run *run = compare("steady", "CGSHIM_MODE=graph CGSHIM_MAX_HOLD_US=1000000");
    long all = run_stat_sum(run, "library_calls");

    EXPECT_CALLS("skipped", >=, all * 9 / 10);
    EXPECT_CALLS("check", >=, CALLS_PER_STEP * 3);
    cr_expect_geq(run_stat(run, "replayed"), all * 2 * 9 / 10);
    compare("steady", "CGSHIM_MODE=auto");
    EXPECT_CALLS("skipped", >=, all * 8 / 10);
}

static void expect_skipped_step(const char *variant)
{
    const struct run *run =
        compare_command((struct command){FOLDER "torch_step", {variant}, .environment = ""}, NULL);
    /* Each call takes three steps to learn, two are checks, and the first is like no other. */
    long least = (run_stat_sum(run, "library_calls") / CALLS_PER_PASS / 2 - 7) * 2 * CALLS_PER_PASS;

    cr_expect(least > 0 && calls("skipped") >= least, "%s: %ld of %ld", variant, calls("skipped"),
              least);
}

Test(libraries, a_step_of_pytorch_is_skipped)
{
    expect_skipped_step("plain");
}

Test(libraries, a_change_that_no_recording_depends_on_costs_no_skips)
{
    expect_skipped_step("ordered_frees");
    expect_skipped_step("attributes");
    expect_skipped_step("streams");
}

Test(libraries, slots_that_are_read_only_are_taken_over_too)
{
    compare_command((struct command){SCENARIOS "_bound", {"three_sizes"}, .environment = ""}, NULL);
    EXPECT_CALLS("skipped", >=, 5 * SKIPS);
}

Test(libraries, knobs_remove_all_of_it)
{
    static const char *const settings[] = {"CGSHIM_SHORTCUTS=off", "CGSHIM_LIBRARY_MB=0",
                                           "CGSHIM_MODE=off"};

    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        cr_expect_eq(run_stat_sum(compare("steady", settings[i]), "library_calls"), 0);
        cr_expect_eq(run_stat_sum(compare("through_dlsym", settings[i]), "library_calls"), 0);
    }
    compare("through_dlsym", "CGSHIM_MODE=observe");
    EXPECT_CALLS("bypass", ==, 2 * REPEATS);
}

Test(libraries, a_random_mix_gives_the_same_bits)
{
    static const char *const modes[] = {"CGSHIM_MODE=auto", "CGSHIM_MODE=graph",
                                        "CGSHIM_MODE=direct", "CGSHIM_RELOCATE=on"};
    enum {
        ROUNDS = IS_SANITISED ? 400 : 3000
    };

    for (int seed = 0; seed < 4; seed++) {
        char *seed_text = format("%d", seed);
        char *rounds = format("%d", ROUNDS);

        compare_command(
            (struct command){FOLDER "mix", {seed_text, rounds}, .environment = modes[seed]}, NULL);
        EXPECT_CALLS("skipped", >=, 2 * ROUNDS);
        EXPECT_CALLS("host_result", >, 0);
        /* The stand-ins hash some pointers, which only a relocation can notice. */
        cr_expect_eq(calls("varies") > 0, strstr(modes[seed], "RELOCATE") != NULL);
        EXPECT_CALLS("descriptor", ==, 0);
        free(seed_text);
        free(rounds);
    }
}

Test(libraries, a_call_that_does_more_than_launch_is_always_made)
{
    static const struct {
        const char *environment, *outcome;
    } quirks[] = {
        {"STAND_IN_QUIRK=uploads", "other_work"},   {"STAND_IN_QUIRK=waits", "other_work"},
        {"STAND_IN_QUIRK=allocates", "other_work"}, {"STAND_IN_QUIRK=fails", "failed"},
        {"STAND_IN_QUIRK=counts", "varies"},        {"STAND_IN_QUIRK=stages", "other_work"},
    };

    for (size_t i = 0; i < sizeof quirks / sizeof *quirks; i++) {
        compare("three_sizes", quirks[i].environment);
        EXPECT_CALLS("skipped", ==, 0);
        EXPECT_CALLS(quirks[i].outcome, >=, 5 * SKIPS);
    }
}

Test(libraries, a_recording_ends_with_whatever_it_depends_on)
{
    static const char *const quirks[] = {
        "STAND_IN_QUIRK=grows",  "STAND_IN_QUIRK=grows_in_order", "STAND_IN_QUIRK=grows_in_a_pool",
        "STAND_IN_QUIRK=limits", "STAND_IN_QUIRK=reloads",
    };

    for (size_t i = 0; i < sizeof quirks / sizeof *quirks; i++) {
        compare("three_sizes", quirks[i]);
        EXPECT_CALLS("failed", ==, 0);
        EXPECT_CALLS("skipped", >=, 5 * (SKIPS - 2));
    }
    compare("new_limit", "STAND_IN_QUIRK=asks");
    EXPECT_CALLS("skipped", >=, 2 * SKIPS);
}

/* ASan moves such variables off the stack, and fills the rest of it. */
Test(libraries, what_cgshim_leaves_on_the_stack_is_no_difference, .disabled = IS_SANITISED)
{
    compare("steady_scaling", "STAND_IN_QUIRK=pads CGSHIM_MODE=graph CGSHIM_MAX_NODES=5");
    EXPECT_CALLS("skipped", >=, 9 * REPEATS);
}

Test(libraries, what_a_profilers_signal_leaves_there_is_none_either, .disabled = IS_SANITISED)
{
    compare("steady_scaling", "STAND_IN_QUIRK=is_sampled");
    EXPECT_CALLS("skipped", >=, 9 * REPEATS);
}

Test(libraries, a_host_address_is_a_difference_only_where_a_kernel_could_follow_it)
{
    compare("steady_scaling", "STAND_IN_QUIRK=points_to_host");
    EXPECT_CALLS("skipped", >=, 9 * REPEATS);
    compare("steady_scaling", "STAND_IN_QUIRK=points_to_host SIM_HOST_PAGE_TABLES=1");
    EXPECT_CALLS("skipped", ==, 0);
}

Test(libraries, an_algorithm_differs_by_its_attributes_and_not_by_its_padding)
{
    compare("new_descriptors", "STAND_IN_QUIRK=pads_answers");
    EXPECT_CALLS("varies", ==, 0);
    EXPECT_CALLS("skipped", >=, REPEATS);
    compare_warned("new_descriptors", "STAND_IN_QUIRK=changes_its_mind",
                   "cublasLtMatmulAlgoGetHeuristic did other");
}

Test(libraries, a_check_that_finds_a_difference_warns_once_and_ends_the_skipping)
{
    const struct run *run =
        compare_warned("three_sizes", "STAND_IN_QUIRK=drifts", "cublasSscal_v2 did other");

    cr_expect_eq(strchr(run->err, '\n'), strrchr(run->err, '\n'), "%s", run->err);
    EXPECT_CALLS("skipped", >, 0);
    EXPECT_CALLS("varies", >=, 2 * REPEATS);
}

/* Each call makes two launches, and nothing is held, so a failure reaches the call itself. */
Test(libraries, a_launch_that_fails_during_play_ends_as_the_library_would_have)
{
    struct run whole = run_command((struct command){SCENARIOS, {"one_call"}, .environment = ""});
    long first_of_a_call = run_calls(&whole, "cuLaunchKernel") - 9;

    for (int is_second = 0; is_second < 2; is_second++) {
        char *environment = format("CGSHIM_MODE=direct CGSHIM_EXCLUDE=* "
                                   "SIM_FAIL=cuLaunchKernel:%ld:1",
                                   first_of_a_call + is_second);

        run_free(&last);
        last = run_command(
            (struct command){SCENARIOS, {"one_call"}, environment, .with_library = true});
        EXPECT_CALLS("failed", ==, 1);
        if (is_second)
            cr_expect(strstr(last.out, "status 13\n"), "%s", last.out);
        else
            cr_expect_str_eq(last.out, whole.out);
        free(environment);
    }
    run_free(&whole);
}

Test(libraries, a_scalar_that_the_library_would_not_read_is_not_read)
{
    compare("unread_scalars", "");
    EXPECT_CALLS("descriptor", ==, 3 * REPEATS);
}

Test(libraries, the_order_of_setters_counts)
{
    compare("setters_in_either_order", "");
    EXPECT_CALLS("skipped", >=, 4 * SKIPS);
}

Test(libraries, calls_are_made_during_a_capture)
{
    compare("own_capture", "");
    EXPECT_CALLS("bypass", ==, REPEATS);
    EXPECT_CALLS("skipped", >=, 2 * SKIPS);
}

Test(libraries, threads_skip_side_by_side_and_give_their_memory_back)
{
    compare("threads", "CGSHIM_LIBRARY_MB=1");
    EXPECT_CALLS("skipped", >=, TEAMS * THREADS * 4 * REPEATS * 8 / 10);
    EXPECT_CALLS("memory", ==, 0);
}

Test(libraries, a_step_too_large_for_the_budget_keeps_a_part_of_its_calls)
{
    compare("large_step", "");
    EXPECT_CALLS("skipped", >=, 5 * LARGE_STEP);
    compare("large_step", "CGSHIM_LIBRARY_MB=1");
    EXPECT_CALLS("skipped", >=, LARGE_STEP);
    EXPECT_CALLS("memory", >=, LARGE_STEP);
}

Test(libraries, calls_that_have_stopped_coming_make_room)
{
    compare("changing_step", "CGSHIM_LIBRARY_MB=1 CGSHIM_RELOCATE=off");
    EXPECT_CALLS("skipped", >=, 30 * SMALL_STEP);
}

Test(libraries, calls_that_never_repeat_take_no_memory_and_are_soon_passed_on)
{
    compare("never_repeats", "CGSHIM_LIBRARY_MB=1");
    EXPECT_CALLS("new", ==, NEVER_REPEATED - calls("no_repeat"));
    EXPECT_CALLS("no_repeat", >=, NEVER_REPEATED * 3 / 4);
}

Test(libraries, calls_that_repeat_too_briefly_to_repay_their_recording_are_passed_on)
{
    compare("brief_repeats", "");
    EXPECT_CALLS("no_repeat", >=, NEVER_REPEATED / 2);
}

Test(libraries, queries_that_repeat_keep_no_other_call_looked_up)
{
    compare("only_queries_repeat", "");
    EXPECT_CALLS("no_repeat", >=, 2 * NEVER_REPEATED * 3 / 4);
}

Test(libraries, nothing_that_was_learnt_before_a_backoff_is_used_after_it)
{
    compare("setter_during_backoff", "");
    EXPECT_CALLS("no_repeat", >, LONG_LOOP);
    EXPECT_CALLS("skipped", >=, 4 * SKIPS);
}

Test(libraries, a_loop_that_seemed_not_to_repeat_is_skipped_after_the_backoff)
{
    compare("long_loop", "");
    EXPECT_CALLS("no_repeat", >, LONG_LOOP);
    EXPECT_CALLS("skipped", >=, 2 * LONG_LOOP);
}

enum {
    MOVED_CALLS = MOVING_PHASES * MOVES
};

/* Returns how many calls were relocated. */
static long compare_moving(const char *call, const char *environment)
{
    struct command command = {FOLDER "moving", {call}, .environment = environment};

    return run_stat(compare_command(command, NULL), "relocated_calls");
}

Test(libraries, calls_whose_operands_keep_moving_are_relocated_and_replayed)
{
    static const char *const names[] = {"saxpy", "matmul", "convolution"};

    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        cr_expect_geq(compare_moving(names[i], "CGSHIM_RELOCATE=on CGSHIM_MODE=graph"),
                      MOVED_CALLS * 9 / 10, "%s", names[i]);
        EXPECT_CALLS("skipped", >=, run_stat_sum(&last, "library_calls") * 9 / 10);
        cr_expect_geq(run_stat(&last, "replayed"), MOVED_CALLS);
    }
}

Test(libraries, one_pass_over_its_operands_is_enough_to_relocate_a_call)
{
    cr_expect_eq(compare_moving("bit_by_bit", "CGSHIM_RELOCATE=on"), MOVED_BITS);
}

Test(libraries, relocation_waits_until_calls_have_proved_not_to_repeat)
{
    long relocated = compare_moving("matmul", "");

    cr_expect(relocated > MOVED_CALLS / 2, "%ld", relocated);
    EXPECT_CALLS("new", >=, 4096);
    EXPECT_CALLS("no_repeat", ==, 0);
    cr_expect_eq(compare_moving("matmul", "CGSHIM_RELOCATE=off"), 0);
    EXPECT_CALLS("no_repeat", >, 0);
    cr_expect_eq(run_stat(compare("steady", ""), "relocated_calls"), 0);
}

Test(libraries, operands_that_are_aligned_or_equal_in_another_way_get_another_recording)
{
    cr_expect_geq(compare_moving("saxpy", "CGSHIM_RELOCATE=on STAND_IN_QUIRK=vectorises"),
                  MOVED_CALLS * 9 / 10);
    cr_expect_geq(compare_moving("saxpy", "CGSHIM_RELOCATE=on STAND_IN_QUIRK=works_in_place"),
                  MOVED_CALLS * 9 / 10);
}

/* Each quirk stays hidden for a phase or more, in which calls are relocated. */
Test(libraries, a_library_that_does_more_with_its_operands_is_found_out_before_it_matters)
{
    static const char *const quirks[] = {"likes_pages", "splits_addresses", "takes_offsets",
                                         "passes_ends"};

    for (size_t i = 0; i < sizeof quirks / sizeof *quirks; i++) {
        char *environment = format("CGSHIM_RELOCATE=on STAND_IN_QUIRK=%s", quirks[i]);

        cr_expect_geq(compare_moving("saxpy", environment), MOVES * 9 / 10, "%s", quirks[i]);
        EXPECT_CALLS("varies", >, 0);
        free(environment);
    }
}

Test(libraries, workspaces_and_memory_that_the_host_can_see_are_no_operands)
{
    cr_expect_eq(compare_moving("workspace", "CGSHIM_RELOCATE=on"), 0);
    cr_expect_eq(compare_moving("pinned", "CGSHIM_RELOCATE=on"), 0);
}

Test(libraries, a_call_that_cannot_be_relocated_is_still_skipped_when_it_repeats)
{
    cr_expect_gt(run_stat(compare("three_sizes", "CGSHIM_RELOCATE=on STAND_IN_QUIRK=grows"),
                          "relocated_calls"),
                 0);
    EXPECT_CALLS("skipped", >=, 5 * (SKIPS - 3));
    cr_expect_gt(calls("skipped"), run_stat(&last, "relocated_calls"));
}

Test(libraries, functions_from_dlsym_are_followed)
{
    compare("through_dlsym", "");
    EXPECT_CALLS("skipped", >=, 2 * SKIPS);
}

Test(libraries, the_benchmark_switches_skipping_and_keeps_what_was_learnt, .disabled = IS_SANITISED)
{
    char *library = build_path("bench/libcgshim_skip_switch.so");
    char *preload = format("LD_PRELOAD=%s", library);
    struct run plain = run_command((struct command){SCENARIOS, {"switched"}, .environment = ""});

    run_free(&last);
    last = run_command((struct command){SCENARIOS, {"switched"}, preload, .with_library = true});
    cr_assert(plain.status == 0 && last.status == 0, "%s%s", plain.err, last.err);
    cr_expect_str_eq(last.out, plain.out);
    cr_expect_eq(run_stat_sum(&last, "library_calls"), 2L * REPEATS);
    EXPECT_CALLS("skipped", ==, SKIPS + REPEATS);
    run_free(&plain);
    free(preload);
    free(library);
}

static void compare_plugin(const char *scenario, const char *name, const char *log)
{
    char *folder = build_path(FOLDER);
    char *environment =
        format("CGSHIM_LOG=%s PLUGIN=%s/lib%s.so", log ? "info" : "warn", folder, name);

    compare_warned(scenario, environment, log);
    free(environment);
    free(folder);
}

Test(libraries, a_plugins_setters_are_followed)
{
    compare_plugin("plugin", "cublas_wrapper", NULL);
    EXPECT_CALLS("skipped", >=, 4 * SKIPS);
    compare_plugin("plugin", "undocumented", NULL);
    EXPECT_CALLS("skipped", >=, 4 * SKIPS);
    compare_plugin("plugin", "in_place", "no call of cuBLASLt is skipped");
    EXPECT_CALLS("skipped", >=, 4 * SKIPS);
}

Test(libraries, a_plugin_that_was_never_examined_may_have_changed_any_handle)
{
    compare_plugin("passing_plugin", "cublas_wrapper", NULL);
    EXPECT_CALLS("skipped", >=, 2 * (SKIPS - 1));
}

Test(libraries, a_plugin_with_its_own_copy_of_a_library_goes_on_calling_that)
{
    compare_plugin("plugin", "own_copy", "can be called without");
    EXPECT_CALLS("skipped", >=, SKIPS - 1);
}

Test(libraries, a_setter_that_cannot_be_followed_ends_the_skipping)
{
    static const char *const plugins[][2] = {
        {"newer", "cublasSetSomethingNew may be called"},
        {"by_address", "cublasSetMathMode can be called without"},
        {"logs", "cublasLoggerConfigure may turn logging on"},
    };

    for (size_t i = 0; i < sizeof plugins / sizeof *plugins; i++) {
        compare_plugin("plugin", plugins[i][0], plugins[i][1]);
        EXPECT_CALLS("skipped", >=, SKIPS - 1);
        EXPECT_CALLS("unsupported", ==, 3 * REPEATS);
    }
}

Test(libraries, an_unknown_version_or_logging_means_that_calls_are_made)
{
    static const char *const cases[][2] = {
        {"three_sizes", "STAND_IN_BLAS=11.11"},
        {"three_sizes", "STAND_IN_BLAS=14.0"},
        {"three_sizes", "CUBLAS_LOGINFO_DBG=1"},
        {"emulation_descriptor", "STAND_IN_LT=13.99"},
        {"emulation_descriptor", "STAND_IN_LT=12.2"},
        {"emulation_descriptor", "CUBLASLT_LOG_LEVEL=2"},
        {"batch_norm", "STAND_IN_DNN=8.9"},
        {"batch_norm", "CUDNN_LOGLEVEL_DBG=3"},
        {"batch_norm", "CUDNN_NVTX_LEVEL=1"},
    };

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        long all = run_stat_sum(compare(cases[i][0], cases[i][1]), "library_calls");

        cr_expect(all > 0 && calls("unsupported") == all, "under %s", cases[i][1]);
    }
    compare("three_sizes", "STAND_IN_BLAS=12.4 CUBLAS_LOGINFO_DBG=0");
    EXPECT_CALLS("skipped", >=, 5 * SKIPS);
}

Test(libraries, new_descriptors_with_the_same_contents_give_the_same_key)
{
    compare("new_descriptors", "");
    EXPECT_CALLS("skipped", >=, 2 * SKIPS);
}

Test(libraries, a_descriptor_that_leads_to_another_is_not_keyed)
{
    compare("emulation_descriptor", "");
    EXPECT_CALLS("skipped", >=, SKIPS - 1);
    EXPECT_CALLS("descriptor", ==, 2 * REPEATS);
}

Test(libraries, plans_and_variant_packs_are_followed)
{
    compare("convolutions", "");
    EXPECT_CALLS("skipped", >=, 6 * SKIPS);
    EXPECT_CALLS("failed", ==, REPEATS - 1);
    EXPECT_CALLS("descriptor", ==, 6 * REPEATS);
}

Test(libraries, batch_normalisation_is_keyed_by_its_tensors_and_scalars)
{
    compare("batch_norm", "");
    EXPECT_CALLS("skipped", >=, BATCH_NORMS * SKIPS);
}
