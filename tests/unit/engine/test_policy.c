#include <criterion/criterion.h>

#include "shim/policy/policy.h"

static struct knobs settings = {.min_nodes = 1, .max_nodes = 128};
static struct policy policy;
static _Atomic(const struct policy *) latest_to_wait;
static uint64_t now;

static uint64_t fake_clock(void)
{
    return now;
}

static void start(uint32_t mode, bool has_worker)
{
    settings.mode = mode;
    policy_init(&policy, &settings, has_worker, fake_clock);
    policy.young_left = 0;
}

struct tally {
    uint32_t ops[SUBMIT_MODES];
    uint32_t batches;
    struct decision last;
};

/* `cost_ns` is the time that an operation takes in each mode. */
static struct tally run(int steps, uint32_t length, const uint64_t cost_ns[SUBMIT_MODES])
{
    struct tally tally = {0};

    for (int step = 0; step < steps; step++) {
        for (uint32_t i = 0; i < length; i++) {
            tally.last = policy_choose(&policy, i);
            tally.ops[tally.last.mode]++;
            now += cost_ns[tally.last.mode];
            if (tally.last.mode != SUBMIT_FORWARD)
                tally.batches += policy_add(&policy, i * 2654435761U, false);
        }
        policy_note_turn(&policy, &latest_to_wait);
        policy_note_wait(&policy);
        policy_note_flush(&policy);
        policy_note_cut(&policy);
    }
    return tally;
}

static const uint64_t even[SUBMIT_MODES] = {[0 ... SUBMIT_MODES - 1] = 10000};

Test(policy, graph_mode_never_leaves_graphs)
{
    start(MODE_GRAPH, true);
    policy_note_timer(&policy);
    cr_assert_eq(run(1000, 4, (uint64_t[SUBMIT_MODES]){[SUBMIT_GRAPHS] = 9000}).ops[SUBMIT_GRAPHS],
                 4000);
}

Test(policy, direct_mode_hands_each_operation_to_the_worker_at_once)
{
    start(MODE_DIRECT, true);

    struct tally tally = run(1, 50, even);

    cr_assert(tally.batches == 50 && tally.last.reason == REASON_MODE);
    cr_assert_eq(policy_sender(&policy), SENDER_POLLING_WORKER);
}

Test(policy, callers_send_where_there_is_no_spare_core)
{
    start(MODE_AUTO, false);
    cr_assert_eq(run(10, 2000, even).ops[SUBMIT_GRAPHS], 20000);
    cr_assert_eq(policy_sender(&policy), SENDER_CALLER);
}

Test(policy, the_worker_polls_through_a_decoding_step_only_while_no_other_queue_is_in_use)
{
    static struct policy other;

    policy_init(&other, &settings, true, fake_clock);
    start(MODE_AUTO, true);
    run(10, 500, even);
    policy_note_turn(&other, &latest_to_wait);
    run(2, 500, even);
    cr_assert_eq(policy_sender(&policy), SENDER_POLLING_WORKER, "an idle queue has counted");

    policy_choose(&other, 0);
    policy_note_turn(&other, &latest_to_wait);
    run(2, 500, even);
    cr_assert_neq(policy_sender(&policy), SENDER_POLLING_WORKER);

    run(100, 500, even);
    cr_assert_eq(policy_sender(&policy), SENDER_POLLING_WORKER);
}

Test(policy, a_worker_that_is_outrun_polls_for_a_while_or_is_woken_if_threads_take_turns)
{
    start(MODE_AUTO, true);
    run(3, 5000, even);
    cr_assert_neq(policy_sender(&policy), SENDER_POLLING_WORKER);

    policy_note_outrun(&policy);
    run(1, 5000, even);
    cr_assert_eq(policy_sender(&policy), SENDER_POLLING_WORKER);
    run(100, 5000, even);
    cr_assert_neq(policy_sender(&policy), SENDER_POLLING_WORKER);

    policy_note_other_thread(&policy);
    for (uint32_t i = 0; i < 2000; i++) {
        policy_choose(&policy, i);
        policy_add(&policy, i * 2654435761U, false);
    }
    cr_assert_eq(policy_sender(&policy), SENDER_NAPPING_WORKER);
    policy_note_outrun(&policy);
    cr_assert_eq(policy_sender(&policy), SENDER_WOKEN_WORKER);
}

Test(policy, a_short_interval_is_forwarded_if_that_is_fastest)
{
    uint64_t costs[SUBMIT_MODES];

    memcpy(costs, even, sizeof costs);
    costs[SUBMIT_FORWARD] /= 2;
    start(MODE_AUTO, true);
    run(2000, 4, costs);

    struct tally tally = run(10000, 4, costs);

    cr_assert(tally.ops[SUBMIT_FORWARD] > 36000 && tally.last.reason == REASON_SLOWER);
}

Test(policy, what_the_program_times_starts_at_once)
{
    start(MODE_AUTO, true);
    policy_note_timer(&policy);
    cr_assert_eq(policy_choose(&policy, 0).reason, REASON_TIMED);
    cr_assert_eq(run(1, 1000, even).last.mode, SUBMIT_GRAPHS);
}

Test(policy, a_batch_that_the_deadline_splits_goes_on_one_by_one_until_its_end)
{
    start(MODE_GRAPH, true);
    policy_choose(&policy, 0);
    cr_assert_not(policy_add(&policy, 1, false));
    cr_assert_eq(policy_note_deadline(&policy, true), REASON_DEADLINE);
    cr_assert_eq(policy_choose(&policy, 0).reason, REASON_DEADLINE);
    cr_assert(policy_add(&policy, 2, false));
    policy_note_cut(&policy);
    cr_assert_eq(policy_choose(&policy, 0).reason, REASON_NONE);
}

Test(policy, a_change_of_state_starts_a_batch)
{
    struct decision choice;

    start(MODE_AUTO, true);
    policy_choose(&policy, 0);
    cr_assert_not(policy_choose(&policy, 0).starts_batch);
    do {
        backoff_note_batch(&policy.backoff, &(struct batch_record){.ops = 100});
        choice = policy_choose(&policy, 0);
    } while (choice.mode == SUBMIT_GRAPHS);
    cr_assert(choice.mode == SUBMIT_GENERIC_GRAPHS && choice.starts_batch);
}

/* No step begins as an earlier one did. The worker is the likelier guess, and is slower. */
Test(policy, work_that_never_repeats_comes_to_be_sent_by_whoever_is_faster)
{
    const uint32_t steps = 2000;
    const uint32_t length = 200;
    uint32_t by_caller = 0;

    start(MODE_AUTO, true);
    for (uint32_t i = 0; i < steps * length; i++) {
        bool is_generic = policy_choose(&policy, i).mode == SUBMIT_GENERIC_GRAPHS;
        bool is_by_caller = policy_sender(&policy) == SENDER_CALLER;

        by_caller += is_generic && is_by_caller;
        now += is_by_caller ? 2000 : 2500;
        policy_add(&policy, i * 2654435761U, false);
        if ((i + 1) % length > 0)
            continue;
        backoff_note_batch(&policy.backoff, &(struct batch_record){.ops = length,
                                                                   .is_generic = is_generic,
                                                                   .is_familiar = is_generic});
        policy_note_wait(&policy);
        policy_note_cut(&policy);
    }
    cr_assert_gt(by_caller, steps * length / 4 * 3);
}

Test(policy, one_short_sweep_is_forwarded_but_not_a_long_one_or_a_loop)
{
    settings.mode = MODE_AUTO;
    policy_init(&policy, &settings, true, fake_clock);
    cr_assert_eq(run(1, 600, even).ops[SUBMIT_FORWARD], 600);
    cr_assert_lt(run(20, 100, even).ops[SUBMIT_FORWARD], 400);
    cr_assert_lt(run(1, 100000, even).ops[SUBMIT_FORWARD], 5000);
}

Test(policy, launches_far_apart_are_forwarded_until_they_come_closer)
{
    static const uint64_t slow[SUBMIT_MODES] = {[0 ... SUBMIT_MODES - 1] = 300000};

    start(MODE_AUTO, true);
    cr_assert_gt(run(10, 200, slow).ops[SUBMIT_FORWARD], 1900);
    cr_assert_lt(run(10, 2000, even).ops[SUBMIT_FORWARD], 20);
}

Test(policy, one_long_pause_in_each_step_forwards_nothing)
{
    start(MODE_AUTO, true);
    for (uint32_t i = 0; i < 10000; i++, now += i % 100 ? 10000 : 50000000)
        cr_assert_neq(policy_choose(&policy, i).mode, SUBMIT_FORWARD);
}

/* The worker would find a batch too old after `patience` operations. Returns how many it did. */
static uint32_t run_until_overdue(uint32_t ops, uint32_t patience)
{
    uint32_t overdue = 0;

    for (uint32_t i = 0, length = 0; i < ops; i++) {
        policy_choose(&policy, i);
        length = policy_add(&policy, i * 2654435761U, false) ? 0 : length + 1;
        if (length == patience) {
            cr_assert_eq(policy_note_deadline(&policy, false), REASON_DEADLINE);
            overdue++;
        }
    }
    return overdue;
}

Test(policy, batches_that_keep_growing_too_old_are_made_shorter_for_a_while)
{
    start(MODE_GRAPH, true);
    run_until_overdue(2000, 40);
    cr_assert_eq(run_until_overdue(20000, 40), 0);
    run_until_overdue(1000000, 1000);
    cr_assert_gt(run_until_overdue(1000, 65), 0);
}

Test(policy, the_short_batches_of_a_ramp_do_not_make_up_for_long_ones_that_grow_too_old)
{
    const uint32_t length = 700;
    const uint32_t patience = 66;
    uint32_t overdue = 0;

    start(MODE_AUTO, true);
    run(5, length, even);
    for (int step = 0; step < 20; step++) {
        overdue = run_until_overdue(length, patience);
        now += length * even[SUBMIT_GRAPHS];
        cr_assert(step > 0 || overdue > 0);
        policy_note_wait(&policy);
        policy_note_cut(&policy);
    }
    cr_assert_eq(overdue, 0);
}

Test(policy, no_number_of_short_batches_forgives_a_long_one_that_was_overdue)
{
    start(MODE_GRAPH, true);
    for (int step = 0; step < 2; step++) {
        run_until_overdue(settings.max_nodes, 70);
        policy_note_cut(&policy);
        for (uint32_t i = 0; i < 1000; i++) {
            policy_choose(&policy, i);
            cr_assert(policy_add(&policy, i, true));
        }
    }
    cr_assert_eq(run_until_overdue(2000, 70), 0);
}

Test(policy, one_overdue_batch_in_twenty_is_enough_to_shorten_them)
{
    start(MODE_GRAPH, true);
    for (int i = 0; i < 4; i++) {
        run_until_overdue(settings.max_nodes, 70);
        policy_note_cut(&policy);
        run_until_overdue(2000, 1000);
        policy_note_cut(&policy);
    }
    cr_assert_eq(run_until_overdue(2000, 70), 0);
}

Test(policy, batches_that_grow_too_old_only_by_chance_keep_their_length)
{
    start(MODE_GRAPH, true);
    for (int i = 0; i < 50; i++) {
        cr_assert_eq(run_until_overdue(10, 10), 1);
        run_until_overdue(6000, 1000);
        policy_note_cut(&policy);
    }
    cr_assert_eq(policy.batcher.max_length, settings.max_nodes);
}

/* Of an interval of ten operations, once trials have found `fastest`. */
static uint32_t last_batch_length(enum submit_mode fastest)
{
    uint64_t costs[SUBMIT_MODES];
    uint32_t length = 0;

    memcpy(costs, even, sizeof costs);
    costs[fastest] /= 2;
    start(MODE_AUTO, true);
    run(500, 10, costs);
    for (uint32_t i = 0; i < 9; i++) {
        cr_assert_eq(policy_choose(&policy, i).mode, fastest);
        length = policy_add(&policy, i * 2654435761U, false) ? 0 : length + 1;
    }
    return length + 1;
}

Test(policy, a_worker_leaves_only_one_operation_for_the_sync_to_wait_for)
{
    cr_assert_eq(last_batch_length(SUBMIT_GRAPHS), 1);
}

Test(policy, a_polling_worker_sends_each_of_a_tokens_last_two_operations_at_once)
{
    const uint32_t length = 500;

    start(MODE_AUTO, true);
    run(20, length, even);
    for (uint32_t i = 0; i < length; i++) {
        policy_choose(&policy, i);

        bool ends = policy_add(&policy, i * 2654435761U, false);

        cr_assert(ends || i < length - 3, "operation %u", i);
    }
}

Test(policy, a_caller_does_not_pay_for_batches_that_short)
{
    cr_assert_gt(last_batch_length(SUBMIT_CALLER_GRAPHS), 1);
}
