/* Step times and their shares, from made-up readings for which the right answer is exact. */
#include <criterion/criterion.h>

#include "shim/report/timing.h"

#define MS UINT64_C(1000000)

enum {
    STEP = 30
};

static struct mark marks[1024];
static struct timing_input input = {
    .marks = marks, .period = {.launches = STEP, .steps = 1}, .launch_ns = TIMING_LAUNCH_NS};
static struct mark now = {.follows_sync = true};
static struct timing timing;

static void pass(uint64_t ns)
{
    now.time_ns += ns;
}

static void spend(enum tally tally, uint64_t ns)
{
    now.tallies_ns[tally] += ns;
    pass(ns);
}

static void launch(uint64_t launches, uint64_t cpu_ns)
{
    marks[input.count++] = now;
    now.launches += launches;
    now.follows_sync = false;
    spend(TALLY_CPU, cpu_ns);
}

static void synchronise(uint64_t ns, bool spins)
{
    spend(TALLY_WAITING, ns);
    now.tallies_ns[TALLY_SAMPLED] += ns;
    now.tallies_ns[TALLY_SAMPLED_CPU] += spins ? ns : 0;
    now.tallies_ns[TALLY_CPU] += spins ? ns : 0;
    now.follows_sync = true;
    input.last_sync = now;
}

static void expect_step_ms(double host, double gpu, double other)
{
    uint64_t in_windows_ns = 0;

    input.from = now.launches / 2;
    input.to = now.launches - now.launches / 16;
    timing_measure(&input, &timing);

    double to_step_ms = (double)STEP / (double)timing.whole.launches / MS;

    cr_expect_float_eq((double)timing_step_ns(&timing) / MS, host + gpu + other, 1e-4);
    cr_expect_float_eq((double)timing.host_ns * to_step_ms, host, 1e-4);
    cr_expect_float_eq((double)timing.gpu_ns * to_step_ms, gpu, 1e-4);
    cr_expect_float_eq((double)timing.other_ns * to_step_ms, other, 1e-4);
    for (size_t i = 0; i < timing.window_count; i++)
        in_windows_ns += timing.windows[i].time_ns;
    cr_expect_eq(in_windows_ns, timing.whole.time_ns);
}

static void run_synced_steps(bool spins)
{
    for (int step = 0; step < 100; step++) {
        pass(step < 10 ? 500 * MS : 2 * MS);
        launch(STEP, 5 * MS);
        synchronise(3 * MS, spins);
    }
    pass(9000 * MS);
    launch(2, MS);
    synchronise(MS, spins);
    expect_step_ms(5, 3, 2);
    cr_expect_eq(timing.window_count, TIMING_WINDOWS);
}

Test(timing, warm_up_and_the_end_do_not_count)
{
    run_synced_steps(false);
}

Test(timing, a_driver_that_spins_is_not_the_host_at_work)
{
    run_synced_steps(true);
}

Test(timing, few_steps_with_uneven_syncs_are_cut_at_whole_steps)
{
    for (int third = 0; third < 3 * 11; third++) {
        launch(STEP / 3, MS);
        synchronise(third % 3 ? 0 : 50 * MS, true);
    }
    expect_step_ms(3, 50, 0);
}

Test(timing, a_host_that_runs_ahead_is_timed_from_sync_to_sync)
{
    for (int step = 1; step <= 500; step++) {
        launch(STEP, MS);
        if (step % 50 == 0)
            synchronise(200 * MS, true);
    }
    expect_step_ms(1, 4, 0);
}

Test(timing, work_that_is_left_for_the_last_sync_counts)
{
    for (int step = 0; step < 100; step++)
        launch(STEP, MS);
    synchronise(900 * MS, true);
    expect_step_ms(1, 9, 0);
}

Test(timing, slow_launches_are_waits_for_room_in_the_queue)
{
    for (int step = 0; step < 100; step++) {
        launch(STEP, 8 * MS);
        now.tallies_ns[TALLY_LAUNCHING] += 7 * MS;
    }
    expect_step_ms(1.3, 6.7, 0);
    cr_expect_eq(timing.full_queue_ns, timing.gpu_ns);
}

Test(timing, the_throttles_sleep_is_the_gpus_however_short)
{
    for (int step = 0; step < 100; step++) {
        launch(STEP, 4 * MS);
        pass(MS / 4);
        now.tallies_ns[TALLY_LAUNCHING] += MS / 4;
        now.tallies_ns[TALLY_THROTTLED] += MS;
    }
    expect_step_ms(4, 0.25, 0);
    cr_expect_eq(timing.full_queue_ns, timing.gpu_ns);
}

Test(timing, sleep_in_any_call_is_the_gpus_while_the_throttle_waits)
{
    for (int step = 0; step < 100; step++) {
        launch(STEP, 2 * MS);
        pass(6 * MS);
        now.tallies_ns[TALLY_THROTTLED] += 5 * MS;
    }
    expect_step_ms(2, 5, 1);
}

Test(timing, a_wait_by_another_thread_counts_while_no_launcher_runs)
{
    for (int step = 0; step < 100; step++) {
        launch(STEP, 2 * MS);
        pass(3 * MS);
        now.tallies_ns[TALLY_OTHERS_WAITING] += 5 * MS;
    }
    expect_step_ms(2, 3, 0);
}

Test(timing, the_times_of_two_threads_are_scaled_to_fit)
{
    for (int step = 0; step < 100; step++) {
        launch(STEP, 6 * MS);
        now.tallies_ns[TALLY_WAITING] += 2 * MS;
        now.tallies_ns[TALLY_CPU] += 6 * MS;
    }
    expect_step_ms(5, 1, 0);
}

Test(timing, without_a_step_the_launches_are_timed_if_there_are_enough)
{
    input.period = (struct period){0};
    for (int i = 0; i < 100; i++)
        launch(1, MS);
    input.to = 10;
    timing_measure(&input, &timing);
    cr_expect_eq(timing.window_count, 0);
    input.to = 64;
    timing_measure(&input, &timing);
    cr_expect_eq(timing.whole.time_ns, 64 * MS);
    cr_expect_eq(timing_step_ns(&timing), 0);
}
