/* Finding the step in sequences of kernels that are shaped like real programs'. */
#include <criterion/criterion.h>

#include "shim/report/period.h"
#include "util/hash.h"

static uint16_t launches[1 << 16];
static uint32_t count;
static bool has_synced;

/* Launches `length` kernels, numbered from `first`. */
static void launch(unsigned first, unsigned length)
{
    for (unsigned kernel = first; kernel < first + length; kernel++) {
        launches[count++] = (uint16_t)(kernel << 1 | (has_synced ? PERIOD_AFTER_SYNC : 0));
        has_synced = false;
    }
}

static void launch_model(unsigned layers)
{
    launch(100, 2);
    for (unsigned layer = 0; layer < layers; layer++)
        launch(0, 12);
    launch(200, 3);
}

static struct period find(void)
{
    static struct period_table table;

    return period_find(launches, count, &table);
}

static void expect_step(double length, double tolerance)
{
    struct period period = find();

    cr_assert_gt(period.steps, 0);
    cr_expect_float_eq((double)period.launches / period.steps, length, tolerance, "%u / %u",
                       period.launches, period.steps);
}

Test(period, a_layer_is_not_the_step)
{
    for (int step = 0; step < 4; step++)
        launch_model(80);
    expect_step(965, 0);
}

Test(period, an_occasional_log_line_does_not_make_a_longer_step)
{
    for (int step = 0; step < 300; step++) {
        launch_model(12);
        launch(300, step % 20 ? 0 : 2);
        has_synced = step % 20 == 0;
    }
    expect_step(149.1, 0.01);
}

Test(period, nor_does_a_frequent_one)
{
    for (int step = 0; step < 100; step++) {
        launch(0, 100);
        launch(300, step % 10 ? 0 : 5);
    }
    expect_step(100.5, 0.05);
}

Test(period, accumulating_gradients_makes_one_step)
{
    for (int batch = 1; batch <= 80; batch++) {
        launch_model(12);
        launch(300, batch % 4 ? 0 : 8);
    }
    expect_step(4 * 149 + 8, 0);
}

Test(period, steps_may_differ_a_little)
{
    for (unsigned step = 0; step < 200; step++) {
        launch_model(12);
        launch(1000 + hash_mix(1, step) % 500, hash_mix(2, step) % 5);
    }
    expect_step(151, 0.3);
}

Test(period, syncs_inside_a_step_do_not_cut_it)
{
    for (int third = 0; third < 90; third++, has_synced = true)
        launch(third % 3 * 10, 10);
    expect_step(30, 0);
}

Test(period, syncs_do_not_join_steps)
{
    for (int step = 1; step <= 200; has_synced = step++ % 10 == 0)
        launch(0, 9);
    expect_step(9, 0);
}

Test(period, syncs_decide_for_a_solver_with_one_kernel)
{
    for (int i = 0; i < 1000; i++)
        launch(7, 1);
    expect_step(1, 0);
    count = 0;
    for (int i = 1; i <= 1000; has_synced = i++ % 50 == 0)
        launch(7, 1);
    expect_step(50, 0);
}

Test(period, a_step_may_have_no_kernel_only_once)
{
    for (int i = 0; i < 4000; i++)
        launch(i / 100 % 2, 1);
    expect_step(200, 0);
}

Test(period, what_comes_before_and_after_the_loop_is_left_out)
{
    launch(1000, 500);
    for (int step = 0; step < 10; step++)
        launch_model(12);
    launch(2000, 300);
    expect_step(149, 0);
    cr_expect_geq(find().first, 500);
    cr_expect_leq(find().end, count - 300);
    cr_expect_eq(find().end - find().first, 9 * 149);
}

Test(period, there_is_none_in_random_kernels_or_in_too_few)
{
    cr_expect_eq(find().steps, 0);
    launch_model(1);
    launch_model(1);
    cr_expect_eq(find().steps, 0);
    while (count < sizeof launches / sizeof launches[0])
        launch(hash_mix(hash_mix(1, count), 0) % 30, 1);
    cr_expect_eq(find().steps, 0);
}
