/* The step time in the stats is within 5% of the program's own, with the library at work and off.
 *
 * A loaded machine stretches some steps and not others. So the program's timer is read over as many
 * steps as were measured, from about the middle of the run, and a case gets several attempts. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "tests/behaviour/run.h"

enum {
    STEP_LAUNCHES = 25,
    MOST_STEPS = 6000,
    ATTEMPTS = 4,
};

#define TIME_TOLERANCE 0.05
#define SHARE_TOLERANCE 0.1

struct own_timer {
    struct {
        double time, waited, worked, launching;
    } at[MOST_STEPS + 1];
    long steps;
};

enum check {
    LATER_STEPS,
    WHOLE_LOOP, /* the host runs so far ahead that only the last sync tells the time */
    FULL_QUEUE, /* it waits for the GPU inside launches */
};

static void read_own_timer(char *text, struct own_timer *own)
{
    for (own->steps = -1; own->steps < MOST_STEPS && text[0] && text[1];) {
        own->steps++;
        own->at[own->steps].time = strtod(text, &text);
        own->at[own->steps].waited = strtod(text, &text);
        own->at[own->steps].worked = strtod(text, &text);
        own->at[own->steps].launching = strtod(text, &text);
    }
}

static bool is_near(double value, double expected, double tolerance)
{
    return value >= expected - tolerance && value <= expected + tolerance;
}

static double share(const struct run *run, const char *part)
{
    return (double)run_stat(run, part) / (double)run_stat(run, "timing.time_ns");
}

static bool agrees_over(const struct run *run, const struct own_timer *own, long first, long end,
                        enum check check)
{
    double time = own->at[end].time - own->at[first].time;
    double waited = own->at[end].waited - own->at[first].waited;
    double worked = own->at[end].worked - own->at[first].worked;
    double step = time / (double)(end - first);

    if (!is_near((double)run_stat(run, "timing.step_ns"), step, step * TIME_TOLERANCE))
        return false;
    if (check != LATER_STEPS)
        return share(run, "timing.gpu_ns") > 0.5;

    /* A thread that loses its core inside a launch looks like one that finds the queue full. */
    double tolerance = SHARE_TOLERANCE + (own->at[end].launching - own->at[first].launching) / time;

    return is_near(share(run, "timing.gpu_ns"), waited / time, tolerance) &&
           is_near(share(run, "timing.host_ns"), worked / time, tolerance);
}

static bool agrees(const struct run *run, enum check check)
{
    static struct own_timer own;
    long measured = (run_stat(run, "timing.launches") + STEP_LAUNCHES / 2) / STEP_LAUNCHES;

    read_own_timer(run->out, &own);
    cr_assert_eq(run_stat(run, "timing.step_launches"), STEP_LAUNCHES, "%s", run->stats);
    cr_assert_geq(measured, own.steps / 5, "%s", run->stats);
    if (check == WHOLE_LOOP)
        return agrees_over(run, &own, 0, own.steps, check);
    for (long first = own.steps / 2; first + measured <= own.steps; first++)
        if (agrees_over(run, &own, first, first + measured, check))
            return true;
    return false;
}

static void expect_agreement(struct command command, const char *environment, enum check check)
{
    bool has_agreed = false;

    command.program = "tests/jobs/timed_loop";
    command.environment = environment;
    command.with_library = true;
    for (int attempt = 1; attempt <= ATTEMPTS && !has_agreed; attempt++) {
        struct run run = run_command(command);

        cr_assert_eq(run.status, 0, "%s", run.err);
        has_agreed = agrees(&run, check);
        cr_expect(has_agreed || attempt < ATTEMPTS, "%s: %s", environment, run.stats);
        run_free(&run);
    }
}

#define LOOP(...) ((struct command){.arguments = {__VA_ARGS__}})

static void expect_both_ways(struct command command, enum check check)
{
    expect_agreement(command, "CGSHIM_MODE=auto", check);
    expect_agreement(command, "CGSHIM_MODE=off", check);
}

Test(step_times, bound_by_the_host)
{
    expect_both_ways(LOOP("steps=60", "host_us=3000"), LATER_STEPS);
}

Test(step_times, a_kernel_is_known_by_its_name)
{
    expect_both_ways(LOOP("steps=60", "host_us=3000", "copies=4"), LATER_STEPS);
}

Test(step_times, bound_by_the_gpu)
{
    expect_both_ways(LOOP("steps=60", "gpu_us=3000"), LATER_STEPS);
}

Test(step_times, bound_by_another_wait)
{
    expect_both_ways(LOOP("steps=60", "sleep_us=3000", "host_us=500"), LATER_STEPS);
}

Test(step_times, polling_a_stream_with_sleeps)
{
    expect_both_ways(LOOP("steps=30", "gpu_us=4000", "poll_stream=1", "poll_us=300"), LATER_STEPS);
}

Test(step_times, spinning_on_an_event)
{
    expect_both_ways(LOOP("steps=30", "gpu_us=4000", "host_us=2000", "poll_events=1"), LATER_STEPS);
}

Test(step_times, polling_two_events_of_which_one_is_done)
{
    expect_both_ways(LOOP("steps=30", "gpu_us=4000", "poll_events=2", "poll_us=300"), LATER_STEPS);
    expect_agreement(LOOP("steps=30", "gpu_us=4000", "poll_events=2"), "CGSHIM_MODE=off",
                     LATER_STEPS);
}

/* The second half's queries find the GPU busy before the work, and done after it. */
Test(step_times, queries_round_the_hosts_work_are_no_wait)
{
    expect_both_ways(LOOP("steps=30", "gpu_us=500", "host_us=4000", "glances=2"), LATER_STEPS);
}

Test(step_times, several_syncs_in_each_of_few_steps)
{
    expect_both_ways(LOOP("steps=14", "gpu_us=9000", "host_us=4000", "inner_syncs=1"), LATER_STEPS);
}

Test(step_times, a_long_start_up)
{
    expect_both_ways(LOOP("steps=40", "gpu_us=2000", "start_up_ms=400"), LATER_STEPS);
}

Test(step_times, two_threads_take_turns)
{
    expect_both_ways(LOOP("steps=60", "host_us=3000", "second_thread=1"), LATER_STEPS);
}

Test(step_times, a_sync_in_every_tenth_step)
{
    expect_both_ways(LOOP("steps=100", "gpu_us=2000", "sync_every=10"), LATER_STEPS);
}

Test(step_times, no_sync_and_bound_by_the_host)
{
    expect_both_ways(LOOP("steps=100", "host_us=3000", "sync_every=0"), LATER_STEPS);
}

Test(step_times, no_sync_and_the_host_far_ahead)
{
    expect_both_ways(LOOP("steps=30", "gpu_us=10000", "sync_every=0"), WHOLE_LOOP);
}

Test(step_times, no_sync_and_a_full_queue)
{
    expect_agreement(LOOP("steps=150", "gpu_us=3000", "sync_every=0"),
                     "CGSHIM_MODE=off SIM_QUEUE_DEPTH=16", FULL_QUEUE);
}

Test(step_times, more_launches_than_the_history_holds)
{
    expect_agreement(LOOP("steps=6000", "host_us=100"), "CGSHIM_MODE=off SIM_SKIP_KERNELS=1",
                     LATER_STEPS);
}

/* Most batches end at a memset, so that is where the program waits for room. */
Test(step_times, a_full_queue_is_seen_in_a_memset)
{
    expect_agreement(LOOP("steps=100", "gpu_us=8000", "sync_every=0", "memsets=300"),
                     "CGSHIM_MODE=auto", FULL_QUEUE);
}

Test(step_times, a_download_to_pinned_memory_is_no_wait)
{
    expect_agreement(LOOP("steps=60", "host_us=3000", "downloads=60"), "CGSHIM_MODE=off",
                     LATER_STEPS);
}
