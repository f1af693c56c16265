/* While a profiler records, every launch is the program's own. Before and after, there is replay.
 */
#include <criterion/criterion.h>

#include "tests/loader/comparison.h"

#define WARNING "CGSHIM_PROFILED=on"

static void expect_loops(const struct run *run, long recorded, long replayed)
{
    cr_expect_eq(run_stat(run, "direct.profiler"), recorded * LOOP_LAUNCHES, "%s", run->stats);
    cr_expect_geq(run_stat(run, "replayed"), replayed * LOOP_LAUNCHES * 9 / 10, "%s", run->stats);
}

static const struct run *profile(const char *scenario)
{
    return compare((struct comparison){"profiled", scenario, .warning = WARNING});
}

static void expect_one_recording(const char *scenario)
{
    const struct run *run = profile(scenario);

    expect_loops(run, 1, 2);
    cr_expect_eq(run_stat(run, "flushes.profiler"), 1, "held work must go before it starts");
}

Test(cupti, from_a_library_that_is_linked_against_it_as_pytorch_is)
{
    expect_one_recording("linked");
}

Test(cupti, by_dlsym_as_jax_does)
{
    expect_one_recording("looked_up");
}

Test(cupti, a_linked_caller_keeps_its_version_when_another_is_global)
{
    expect_one_recording("beside_another_version");
}

Test(cupti, a_tail_call_hides_the_caller)
{
    expect_one_recording("tail_call");
}

Test(cupti, a_second_copy_gets_its_own_calls)
{
    expect_one_recording("two_copies");
}

Test(cupti, for_one_context)
{
    expect_one_recording("for_a_context");
}

Test(cupti, a_recording_lasts_until_the_last_subscriber_is_done)
{
    expect_one_recording("two_subscribers");
}

Test(cupti, unsubscribing_ends_a_recording_that_is_never_disabled)
{
    expect_one_recording("never_disabled");
}

Test(cupti, finalizing_ends_every_recording)
{
    expect_one_recording("finalized");
}

Test(cupti, a_recording_may_begin_before_cuda_starts)
{
    expect_loops(profile("before_cuda_starts"), 1, 2);
}

Test(cupti, two_recordings_give_one_warning)
{
    expect_loops(profile("linked_twice"), 2, 3);
}

Test(cupti, a_refusal_reaches_the_caller_and_changes_nothing)
{
    expect_loops(compare((struct comparison){"profiled", .scenario = "refused"}), 0, 3);
}

Test(cupti, the_knob_keeps_replay_going)
{
    expect_loops(compare((struct comparison){"profiled", "linked", .environment = WARNING}), 0, 3);
}

Test(cupti, nothing_is_said_in_a_mode_that_holds_nothing)
{
    compare((struct comparison){"profiled", "linked", .environment = "CGSHIM_MODE=observe"});
    compare((struct comparison){"profiled", "looked_up", .environment = "CGSHIM_MODE=off"});
}

Test(cupti, our_exports_do_not_pass_for_it)
{
    compare((struct comparison){"profiled", .scenario = "absent"});
}

static const struct run *under_nsight(const char *environment, const char *warning)
{
    return compare((struct comparison){"linked", .environment = environment, .warning = warning});
}

Test(nsight, each_tool_is_known_by_its_environment)
{
    expect_loops(under_nsight("NSYS_PROFILING_SESSION_ID=1", "Nsight Systems"), 1, 0);
    expect_loops(under_nsight("NV_NSIGHT_INJECTION_PORT_BASE=49152", "Nsight Compute"), 1, 0);
    expect_loops(under_nsight("NV_NSIGHT_INJECTION_TRANSPORT_TYPE=uds", "Nsight Compute"), 1, 0);
}

Test(nsight, the_knob_keeps_replay_going)
{
    expect_loops(under_nsight("NSYS_PROFILING_SESSION_ID=1 CGSHIM_PROFILED=on", NULL), 0, 1);
}

Test(nsight, its_recording_outlasts_those_of_the_program)
{
    const struct run *run = compare((struct comparison){
        "profiled", "finalized", .environment = "NSYS_PROFILING_SESSION_ID=1", .warning = WARNING});

    cr_expect_eq(run_stat(run, "direct.profiler"), run_stat(run, "launches"));
}
