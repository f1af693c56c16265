#include <criterion/criterion.h>

#include "shim/policy/intervals.h"

static uint64_t now;

static uint64_t fake_clock(void)
{
    return now;
}

static struct intervals intervals = {
    .clock_ns = fake_clock, .has_worker = true, .min_graph_length = 3};

struct tally {
    int visits[TUNED_MODES];
    struct plan last;
};

static struct tally visit(int times, uint64_t length, const uint64_t cost_ns[TUNED_MODES])
{
    struct tally tally = {0};

    for (int i = 0; i < times; i++) {
        tally.last = intervals_begin(&intervals, 42);
        tally.visits[tally.last.mode]++;
        now += cost_ns[tally.last.mode];
        intervals_end(&intervals, length);
    }
    return tally;
}

Test(intervals, settles_on_whichever_mode_is_fastest)
{
    for (enum submit_mode fastest = 0; fastest < TUNED_MODES; fastest++) {
        uint64_t costs[TUNED_MODES] = {1000, 1000, 1000};

        costs[fastest] = 900;
        visit(40000, 8, costs);
        cr_assert_geq(visit(10000, 8, costs).visits[fastest], 9700, "mode %d", fastest);
    }
}

Test(intervals, keeps_graphs_on_the_caller_unless_another_mode_is_clearly_faster)
{
    cr_assert_eq(visit(500, 8, (uint64_t[]){995, 995, 1000}).last.mode, SUBMIT_CALLER_GRAPHS);
}

Test(intervals, cuts_short_the_turns_of_a_mode_that_is_far_behind)
{
    struct tally tally = visit(500, 8, (uint64_t[]){1200, 1050, 1000});

    cr_assert_gt(tally.visits[SUBMIT_FORWARD], 0);
    cr_assert_lt(2 * tally.visits[SUBMIT_FORWARD], tally.visits[SUBMIT_GRAPHS]);
    cr_assert_eq(visit(1000, 8, (uint64_t[]){800, 1000, 1000}).last.mode, SUBMIT_FORWARD);
}

Test(intervals, hands_over_a_burst_only_if_it_is_long)
{
    const uint64_t costs[TUNED_MODES] = {30000, 30000, 30000};

    cr_assert_eq(visit(500, 200, costs).last.mode, SUBMIT_CALLER_GRAPHS);
    cr_assert_eq(visit(500, 2000, costs).last.mode, SUBMIT_GRAPHS);
}

Test(intervals, holds_no_autotune_where_a_hand_over_cannot_show)
{
    struct tally tally = visit(1000, 2000, (uint64_t[]){1, 200000, 1});

    cr_assert_eq(tally.visits[SUBMIT_GRAPHS], 1000);
    cr_assert(tally.last.is_brief);
}

Test(intervals, tells_a_token_from_a_training_step)
{
    struct plan token = visit(5, 260, (uint64_t[]){0, 5000000, 0}).last;

    cr_assert(token.is_prompt && !token.is_brief);
    cr_assert_not(visit(5, 260, (uint64_t[]){0, 40000000, 0}).last.is_prompt);
}

Test(intervals, takes_a_new_interval_to_be_like_the_last)
{
    visit(10, 200, (uint64_t[]){0, 30000, 30000});

    struct plan plan = intervals_begin(&intervals, 43);

    cr_assert_eq(plan.mode, SUBMIT_CALLER_GRAPHS);
    cr_assert_eq(plan.outgrown_at, 400);
}

Test(intervals, is_not_swayed_by_a_few_slow_visits)
{
    for (int i = 0; i < 100; i++) {
        visit(4, 8, (uint64_t[]){1000, 800, 1000});
        visit(1, 8, (uint64_t[]){1000, 900000, 1000});
    }
    cr_assert_eq(visit(1, 8, (uint64_t[]){1, 1, 1}).last.mode, SUBMIT_GRAPHS);
}

Test(intervals, is_not_swayed_by_a_slow_phase_wherever_it_falls)
{
    const struct intervals fresh = intervals;
    const uint64_t usual[TUNED_MODES] = {0, 204000, 200000};
    const uint64_t slow[TUNED_MODES] = {0, 234000, 230000};

    for (int before = 10; before < 150; before++) {
        intervals = fresh;
        visit(before, 200, usual);
        visit(25, 200, slow);
        cr_assert_eq(visit(300, 200, usual).last.mode, SUBMIT_CALLER_GRAPHS, "from %d", before);
    }
}

Test(intervals, leaves_a_mode_that_is_fast_only_now_and_then)
{
    for (int i = 0; i < 100; i++) {
        visit(2, 200, (uint64_t[]){0, 200000, 195000});
        visit(3, 200, (uint64_t[]){0, 200000, 300000});
    }
    cr_assert_eq(visit(1, 200, (uint64_t[]){1, 1, 1}).last.mode, SUBMIT_GRAPHS);
}

Test(intervals, tries_only_graphs_on_many_launches_that_are_over_soon)
{
    struct tally tally = visit(1000, 200, (uint64_t[]){1, 400000, 300000});

    cr_assert_eq(tally.visits[SUBMIT_FORWARD], 0);
    cr_assert_eq(tally.last.mode, SUBMIT_CALLER_GRAPHS);
    cr_assert(tally.last.is_brief && tally.last.cuts.ramp_start);
    cr_assert_eq(tally.last.outgrown_at, 400);
}

Test(intervals, stops_trying_when_a_brief_interval_comes_to_last)
{
    cr_assert_eq(visit(1000, 200, (uint64_t[]){1, 400000, 300000}).last.mode, SUBMIT_CALLER_GRAPHS);

    struct plan plan = visit(2, 200, (uint64_t[]){1, 9000000, 9000000}).last;

    cr_assert_eq(plan.mode, SUBMIT_GRAPHS);
    cr_assert_not(plan.is_brief);
}

Test(intervals, leaves_forwarding_when_a_short_interval_grows)
{
    const uint64_t costs[TUNED_MODES] = {500, 1000, 1000};

    cr_assert_eq(visit(1000, 60, costs).last.mode, SUBMIT_FORWARD);
    cr_assert_geq(visit(2, 70, costs).last.mode, SUBMIT_GRAPHS);
}

Test(intervals, runs_a_lasting_interval_as_graphs_whatever_it_costs)
{
    struct tally tally = visit(3000, 200, (uint64_t[]){1, 5000000, 1});

    cr_assert_eq(tally.visits[SUBMIT_GRAPHS], 3000);
    cr_assert_not(tally.last.is_brief);
    cr_assert_eq(tally.last.cuts.expected, 200);
    cr_assert(tally.last.cuts.ramp_end);
}

Test(intervals, guesses_the_end_of_a_lasting_interval_once)
{
    const uint64_t costs[TUNED_MODES] = {0, 5000000, 0};

    visit(2, 200, costs);
    cr_assert_eq(visit(1, 210, costs).last.cuts.expected, 200);
    cr_assert_eq(visit(1, 220, costs).last.cuts.expected, 0);
}

Test(intervals, ramps_gently_only_where_an_interval_lasts)
{
    cr_assert(visit(5, 200, (uint64_t[]){0, 5000000, 0}).last.cuts.gently);
    cr_assert_not(visit(5, 200, (uint64_t[]){0, 1000000, 0}).last.cuts.gently);
}

Test(intervals, ramps_gently_only_while_the_length_mostly_repeats)
{
    const uint64_t costs[TUNED_MODES] = {0, 5000000, 0};

    visit(5, 200, costs);
    for (int i = 0; i < 20; i++) {
        visit(1, 230, costs);
        cr_assert(visit(1, 200, costs).last.cuts.gently);
        visit(3, 200, costs);
    }
    for (uint64_t length = 201; length < 210; length++)
        visit(1, length, costs);
    cr_assert_not(visit(4, 200, costs).last.cuts.gently);
    cr_assert(visit(8, 200, costs).last.cuts.gently);
}

Test(intervals, ramps_gently_as_soon_as_the_length_first_repeats)
{
    const uint64_t costs[TUNED_MODES] = {0, 5000000, 0};

    for (uint64_t length = 201; length < 210; length++)
        visit(1, length, costs);
    cr_assert_not(visit(2, 200, costs).last.cuts.gently);
    cr_assert(visit(1, 200, costs).last.cuts.gently);
}

Test(intervals, does_not_ramp_the_end_when_the_gpu_is_behind_anyway)
{
    cr_assert_not(visit(10, 200, (uint64_t[]){0, 40000, 40000}).last.cuts.ramp_end);
}

Test(intervals, tries_only_the_modes_that_are_open)
{
    intervals.has_worker = false;
    visit(10, 1, (uint64_t[]){1000, 1, 1});
    cr_assert_eq(visit(3000, 1, (uint64_t[]){1000, 1, 1}).visits[SUBMIT_FORWARD], 3000);
}

static struct cut_plan visit_once(uint64_t length, uint64_t launching_ns, uint64_t waiting_ns)
{
    struct plan plan = intervals_begin(&intervals, 42);

    now += launching_ns;
    intervals_end(&intervals, length);
    now += waiting_ns;
    return plan.cuts;
}

static struct cut_plan cuts_when(uint64_t length, uint64_t launching_ns, uint64_t waiting_ns)
{
    for (int i = 0; i < 100; i++)
        visit_once(length, launching_ns, waiting_ns);
    return visit_once(length, launching_ns, waiting_ns);
}

Test(intervals, keeps_its_cuts_after_a_visit_that_was_slow_by_chance)
{
    static const uint64_t delays_ns[][2] = {{100000, 0}, {1000000, 0}, {0, 1000000}};

    cuts_when(200, 70000, 140000);
    for (size_t i = 0; i < sizeof delays_ns / sizeof *delays_ns; i++) {
        visit_once(200, 70000 + delays_ns[i][0], 140000 + delays_ns[i][1]);

        struct cut_plan next = visit_once(200, 70000, 140000);

        cr_expect(!next.ramp_end && !next.gently && !next.steeply, "after delay %zu", i);
    }
}

Test(intervals, ramps_the_more_steeply_the_further_the_gpu_lags)
{
    cr_assert(cuts_when(200, 160000, 50000).gently);

    struct cut_plan between = cuts_when(200, 90000, 120000);

    cr_assert(!between.gently && !between.steeply);
    cr_assert(cuts_when(200, 30000, 170000).steeply);
    cr_assert(cuts_when(200, 160000, 50000).gently);
    intervals_note_fork(&intervals);
    cr_assert_not(cuts_when(200, 160000, 50000).gently);
}

Test(intervals, ramps_the_end_of_a_short_one_only_if_the_gpu_keeps_up)
{
    cr_assert_not(cuts_when(32, 10000, 30000).ramp_end);
    cr_assert(cuts_when(32, 100000, 5000).ramp_end);
}
