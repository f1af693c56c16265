#include <criterion/criterion.h>

#include "shim/policy/samples.h"

static uint64_t now;
static struct samples samples;

static uint64_t fake_clock(void)
{
    return now;
}

static void start(void)
{
    samples_start(&samples, fake_clock);
}

TestSuite(samples, .init = start);

struct loop {
    int run;           /* operations between flushes */
    int step;          /* between syncs, if any */
    uint64_t pause_ns; /* after each sync */
    uint64_t cost_ns[TUNED_MODES];
};

/* The share of a million operations that went that mode, in percent. */
static int share_of(enum submit_mode wanted, struct loop loop)
{
    int count = 0;

    for (int op = 1; op <= 1000000; op++) {
        enum submit_mode mode = samples_next(&samples);

        count += mode == wanted;
        now += loop.cost_ns[mode];
        if (op % loop.run == 0)
            samples_note_flush(&samples);
        if (loop.step && op % loop.step == 0) {
            samples_note_sync(&samples);
            now += loop.pause_ns;
        }
    }
    return count / 10000;
}

Test(samples, settle_on_whichever_mode_is_fastest)
{
    static const enum submit_mode modes[] = {SUBMIT_FORWARD, SUBMIT_CALLER_GRAPHS};

    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        struct loop loop = {.run = 1, .cost_ns = {4000, 4000, 4000}};
        enum submit_mode fastest = modes[i];

        start();
        loop.cost_ns[fastest] = 3800;
        cr_assert_geq(share_of(fastest, loop), 85, "mode %d", fastest);
    }
}

static enum submit_mode first_guess(uint64_t ns_per_op)
{
    start();
    for (int op = 0; op < 10000; op++, now += ns_per_op) {
        samples_next(&samples);
        samples_note_flush(&samples);
    }
    return samples_next(&samples);
}

Test(samples, start_with_graphs_only_where_launching_is_much_of_the_time)
{
    cr_assert_eq(first_guess(4000), SUBMIT_CALLER_GRAPHS);
    cr_assert_eq(first_guess(50000), SUBMIT_FORWARD);
}

static int count_in(enum submit_mode mode, int most)
{
    int count = 0;

    for (; count < most && samples_next(&samples) == mode; count++, now += 50000)
        samples_note_flush(&samples);
    return count;
}

Test(samples, soon_notice_tiny_batches_in_a_loop_that_never_syncs)
{
    cr_assert_lt(count_in(SUBMIT_GRAPHS, 1000), 200);
    cr_assert_eq(count_in(SUBMIT_FORWARD, 1000), 1000);
}

Test(samples, keep_forwarding_if_graphs_gain_nothing)
{
    struct loop loop = {.run = 1, .cost_ns = {50000, 50000, 50000}};

    cr_assert_geq(share_of(SUBMIT_FORWARD, loop), 85);
}

Test(samples, hold_no_autotune_where_batches_are_long_enough)
{
    cr_assert_eq(share_of(SUBMIT_GRAPHS, (struct loop){.run = 5, .cost_ns = {1, 4000, 4000}}), 100);
}

Test(samples, return_to_graphs_when_the_flushes_stop)
{
    cr_assert_geq(share_of(SUBMIT_FORWARD, (struct loop){.run = 2, .cost_ns = {1000, 4000, 4000}}),
                  85);
    cr_assert_geq(share_of(SUBMIT_GRAPHS, (struct loop){.run = 100, .cost_ns = {1, 4000, 4000}}),
                  99);
}

Test(samples, see_a_small_gain_past_a_long_pause_in_each_step)
{
    struct loop loop = {.run = 1, .step = 700, .pause_ns = 3000000, .cost_ns = {3700, 4000, 4000}};

    cr_assert_geq(share_of(SUBMIT_FORWARD, loop), 85);
}
