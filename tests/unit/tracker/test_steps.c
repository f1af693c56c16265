/* Finding the step in programs of many shapes. None of them may give a finding while steady. */
#include <criterion/criterion.h>

#include "tests/unit/tracker/program.h"

TestSuite(steps, .init = program_start, .fini = program_stop);

enum {
    STEPS = 40,
    CHANGE_AT = 30
};

static void expect_steady_step_of(uint32_t launches)
{
    finish();
    cr_assert_eq(program.step_length, launches, "found %u", program.step_length);
    cr_assert_eq(program.mismatch_count, 0, "%u mismatches", program.mismatch_count);
}

static void expect_one_move_at(uint64_t step, uint32_t site)
{
    const struct mismatch *found = &program.mismatches[0];

    finish();
    cr_assert_eq(program.mismatch_count, 1, "%u mismatches", program.mismatch_count);
    cr_assert_eq(found->cause, CAUSE_MOVED);
    cr_assert_eq(found->step, step, "step %lu", found->step);
    cr_assert_eq(found->site, site, "site %u", found->site);
}

static struct path_tree tree(void)
{
    struct path_tree result;

    paths_tree(&program.tracker->paths, &result);
    return result;
}

/* Layer 7's weights move at CHANGE_AT. */
static void run_layers(uint64_t layers, uint64_t step, uint64_t memory)
{
    for (uint64_t layer = 0; layer < layers; layer++)
        launch(1, memory, memory + 256 * (layer == 7 && step >= CHANGE_AT ? 999 : 1 + layer));
}

Test(steps, one_kernel_with_no_wait)
{
    uint64_t memory = allocate(BUFFER_SIZE);

    for (int step = 0; step < STEPS; step++)
        launch(0, memory + (step < CHANGE_AT ? 0 : 256));
    expect_one_move_at(CHANGE_AT, 0);
}

Test(steps, ping_pong_buffers_are_dynamic)
{
    uint64_t buffers[] = {allocate(BUFFER_SIZE), allocate(BUFFER_SIZE)};

    for (int step = 0; step < 20000; step++)
        launch(0, buffers[step % 2], buffers[!(step % 2)]);
    expect_steady_step_of(1);
    cr_assert_eq(tree().dynamic_pointers, 2);
}

Test(steps, a_static_pointer_beside_ping_pong_buffers)
{
    uint64_t buffers[] = {allocate(BUFFER_SIZE), allocate(BUFFER_SIZE), allocate(BUFFER_SIZE)};

    for (int step = 0; step < STEPS; step++) {
        launch(0, buffers[step % 2], buffers[!(step % 2)]);
        launch(1, buffers[!(step % 2)], buffers[2] + (step < CHANGE_AT ? 0 : 256));
    }
    wait_for_gpu();
    expect_one_move_at(CHANGE_AT, 1);
}

Test(steps, identical_layers_are_different_sites)
{
    uint64_t memory = allocate(1 << 20);

    for (int step = 0; step < STEPS; step++) {
        run_layers(12, step, memory);
        launch(2, memory);
    }
    expect_one_move_at(CHANGE_AT, 7);
    cr_assert_eq(program.step_length, 13);
}

Test(steps, nothing_but_identical_layers_with_no_wait)
{
    uint64_t memory = allocate(1 << 20);

    for (int step = 0; step < STEPS; step++)
        run_layers(326, step, memory);
    expect_one_move_at(CHANGE_AT, 7);
    cr_assert_eq(program.step_length, 326);
}

Test(steps, nothing_but_identical_layers_and_a_wait)
{
    uint64_t memory = allocate(1 << 20);

    launch(1, memory);
    wait_for_gpu();
    for (int step = 0; step < STEPS; step++) {
        run_layers(12, step, memory);
        wait_for_gpu();
    }
    expect_one_move_at(CHANGE_AT, 7);
}

/* A caching allocator's addresses wander, and now and then one is back after just one wait. */
Test(steps, steps_between_two_waits_are_no_layers_for_a_chance_reuse)
{
    const uint64_t length = 40;
    const uint64_t steps_per_wait = 4;
    uint64_t weights = allocate(1 << 20);
    uint64_t scratch = allocate(1 << 24);

    for (uint64_t step = 0; step < 6 * steps_per_wait; step++) {
        for (uint64_t site = 0; site < length; site++) {
            uint64_t place = site == step % steps_per_wait ? 0
                             : site == 5                   ? 1 + step / 2
                                                           : 1 + step;

            launch((int)site, site < 10 ? scratch + 256 * place : weights + 256 * site);
        }
        if ((step + 1) % steps_per_wait == 0)
            wait_for_gpu();
    }
    finish();
    cr_assert_eq(program.steps_found, 1);
    cr_assert_eq(program.step_length, length);
}

static void repeat_one_kernel(uint32_t length, uint32_t buffers)
{
    uint64_t memory = allocate(1 << 20);

    for (int step = 0; step < STEPS; step++) {
        for (uint64_t i = 0; i < length; i++)
            launch(1, memory + 256 * (i % buffers), memory + 256 * ((i + 1) % buffers));
        wait_for_gpu();
    }
    expect_steady_step_of(length);
}

Test(steps, one_kernel_throughout_in_place)
{
    repeat_one_kernel(20, 1);
}

Test(steps, one_kernel_throughout_on_temporaries)
{
    repeat_one_kernel(21, 2);
}

Test(steps, one_kernel_throughout_a_long_step)
{
    repeat_one_kernel(1000, 3);
}

Test(steps, one_kernel_between_all_the_others)
{
    uint64_t memory = allocate(BUFFER_SIZE);

    for (int step = 0; step < STEPS; step++) {
        for (int i = 0; i < 60; i++)
            launch(i % 6 == 5 ? 2 + i / 6 : 1, memory);
        wait_for_gpu();
    }
    expect_steady_step_of(60);
}

Test(steps, several_waits_a_step)
{
    uint64_t memory = allocate(1 << 20);

    for (int step = 0; step < STEPS; step++) {
        launch(0, memory);
        wait_for_gpu();
        run_layers(12, step, memory);
        wait_for_gpu();
        launch(2, memory);
        wait_for_gpu();
    }
    expect_one_move_at(CHANGE_AT, 8);
}

Test(steps, a_wait_after_every_layer)
{
    uint64_t memory = allocate(1 << 20);

    for (int step = 0; step < STEPS; step++) {
        launch(0, memory);
        for (uint64_t layer = 0; layer < 12; layer++) {
            launch(1, memory, memory + 256 * layer);
            wait_for_gpu();
        }
    }
    expect_steady_step_of(13);
}

Test(steps, a_finding_comes_at_the_wait_that_ends_its_step)
{
    uint64_t memory = allocate(BUFFER_SIZE);

    for (int step = 0; step <= 12; step++) {
        launch(0, memory);
        launch(1, memory + (step < 12 ? 0 : 4));
        wait_for_gpu();
    }
    cr_assert_eq(program.mismatch_count, 1);
}

Test(steps, long_inner_loops_with_two_waits_a_step)
{
    uint64_t memory = allocate(BUFFER_SIZE);

    for (int step = 0; step < STEPS; step++) {
        launch(0, memory);
        for (int i = 0; i < 115 * 12; i++)
            launch(i % 12 ? 1 + i % 4 : 5, memory);
        wait_for_gpu();
        for (int i = 0; i < 6; i++)
            launch(1, memory + 256);
        wait_for_gpu();
    }
    expect_steady_step_of(1387);
}

Test(steps, layers_that_wait_and_a_last_one_with_another_output)
{
    uint64_t memory = allocate(1 << 20);

    for (int step = 0; step < STEPS; step++) {
        launch(0, memory);
        for (uint64_t layer = 0; layer < 24; layer++) {
            launch(1, memory + (layer == 23 ? 65536 : 0), memory + 256 * layer);
            wait_for_gpu();
        }
    }
    expect_steady_step_of(25);
}

Test(steps, iterations_on_a_new_input_each_step)
{
    uint64_t memory = allocate(1 << 20);

    for (uint64_t step = 0; step < STEPS; step++) {
        launch(0, memory);
        for (int i = 0; i < 50; i++)
            launch(1, memory + 256 * step);
    }
    expect_steady_step_of(51);
}

Test(steps, a_few_launches_are_no_step)
{
    uint64_t memory = allocate(BUFFER_SIZE);

    for (int i = 0; i < 5; i++)
        launch(i - (i >= 3), memory);
    finish();
    cr_assert_eq(program.steps_found, 0);
}

Test(steps, gradient_accumulation)
{
    uint64_t memory = allocate(1 << 20);

    for (int step = 0; step < STEPS; step++) {
        for (uint64_t batch = 0; batch < 4; batch++) {
            launch(0, memory + 4096 * batch);
            run_layers(8, step, memory);
        }
        launch(2, memory);
        wait_for_gpu();
    }
    finish();
    cr_assert_eq(program.step_length, 4 * 9 + 1);
    cr_assert_eq(program.mismatch_count, 4);
    cr_assert_eq(program.mismatches[3].site, 3 * 9 + 8);
}

/* The branch runs the layers' own kernel, ahead of them. */
static void run_with_branch(uint32_t one_in, bool waits)
{
    uint64_t memory = allocate(1 << 20);

    for (int step = 0; step < 2 * STEPS; step++) {
        launch(0, memory);
        if (random_below(one_in) == 0)
            launch(1, memory + 65536, memory + 65536);
        run_layers(8, step, memory);
        launch(2, memory);
        if (waits)
            wait_for_gpu();
    }
    finish();
    cr_assert(program.mismatch_count == 1 || program.mismatch_count == 2, "one for each path");
    for (uint32_t i = 0; i < program.mismatch_count; i++)
        cr_assert_eq(program.mismatches[i].new.address, memory + 256 * 999UL);
}

Test(steps, a_rare_branch_shifts_no_sites)
{
    run_with_branch(10, true);
}

Test(steps, a_frequent_branch_with_no_wait)
{
    run_with_branch(2, false);
}

Test(steps, paths_form_a_tree)
{
    uint64_t memory = allocate(BUFFER_SIZE);

    for (int step = 0; step < STEPS; step++) {
        launch(0, memory);
        launch(1, memory);
        launch(step % 10 == 9 ? 2 : 3, memory);
        wait_for_gpu();
    }
    expect_steady_step_of(3);
    struct path_tree found = tree();

    cr_assert_eq(found.node_count, 3);
    cr_assert(found.nodes[0].parent == -1 && found.nodes[1].parent == 0);
    cr_assert(found.nodes[0].launches == 2 && found.nodes[0].visits == STEPS);
    cr_assert(found.nodes[1].visits == 36 && found.nodes[2].visits == 4);
    cr_assert_eq(found.static_pointers, 3);
}

/* Evaluation runs the same forward pass on other buffers. */
static void run_epochs(int evaluation_opener)
{
    uint64_t train = allocate(1 << 20);
    uint64_t evaluate = allocate(1 << 20);
    int step = 0;

    for (int epoch = 0; epoch < 4; epoch++) {
        for (int i = 0; i < 14; i++, step++) {
            launch(0, train);
            run_layers(8, step, train);
            launch(2, train);
            wait_for_gpu();
        }
        for (int i = 0; i < 12; i++) {
            launch(evaluation_opener, evaluate);
            run_layers(8, 0, evaluate);
            wait_for_gpu();
        }
    }
}

Test(steps, evaluation_that_begins_like_training)
{
    run_epochs(0);
    expect_one_move_at(CHANGE_AT + 2 * 12, 8);
}

Test(steps, evaluation_with_a_loop_of_its_own)
{
    run_epochs(5);
    expect_one_move_at(CHANGE_AT, 8);
}

Test(steps, one_last_forward_pass_is_no_finding)
{
    uint64_t memory = allocate(1 << 20);

    for (int step = 0; step < STEPS; step++) {
        run_layers(4, 0, memory);
        launch(2, memory);
    }
    run_layers(4, 0, memory + 65536);
    expect_steady_step_of(5);
}

/* Shaped like a transformer in eager PyTorch: generic kernels all over, an allocator that takes
 * some steps to settle, and pointers that stay put for a few layers and then change. */
static void run_transformer_step(uint64_t memory, uint64_t step)
{
    uint64_t unsettled = 65536 * (step < 6 ? step / 2 : 3);

    launch(3, memory);
    launch(40, memory);
    for (uint64_t pass = 0; pass < 2; pass++) {
        for (uint64_t layer = 0; layer < 12; layer++) {
            for (uint64_t i = 0; i < 40 + 25 * pass; i++)
                launch((int)(i * i % 13 + 13 * pass * (i % 2)),
                       memory + 256 * (100 * layer + i) + (i % 3 ? unsettled : 0),
                       memory + 256 * (layer / 6));
        }
        launch(41 + (int)pass, memory);
    }
    for (uint64_t i = 0; step == 0 && i < 400; i++)
        launch(3, memory + 256 * i);
    for (uint64_t i = 0; i < 96; i++)
        launch(FIRST_STRUCT_KERNEL + (int)(i / 12), memory + 256 * i, memory + random_below(4096));
}

static void run_transformer(uint64_t steps, bool waits)
{
    uint64_t memory = allocate(1 << 24);

    for (uint64_t i = 0; i < 3000; i++) {
        launch(i < 2000 ? 3 : 45, memory + 256 * i, memory);
        if (i > 2500)
            wait_for_gpu();
    }
    for (uint64_t step = 0; step < steps; step++) {
        run_transformer_step(memory, step);
        if (waits)
            wait_for_gpu();
    }
    expect_steady_step_of(1360);
    cr_assert_eq(program.steps_found, 1);
    cr_assert_geq(tracker_latest_step(program.tracker)->number, steps - 3);
    cr_assert_leq(tracker_latest_step(program.tracker)->number, steps);
}

Test(steps, a_transformer_after_long_set_up)
{
    run_transformer(100, true);
}

Test(steps, a_transformer_that_never_waits)
{
    run_transformer(30, false);
}

Test(steps, a_transformer_that_runs_only_five_steps)
{
    run_transformer(5, true);
}

/* A compiler folds constants by filling tensors and reading them back. The same kernel later fills
 * scratch for each of several like layers, which are no steps of that loop. */
static void run_after_constant_folding(int fills_per_wait)
{
    uint64_t memory = allocate(1 << 24);

    for (int i = 1; i <= 10; i++) {
        launch(44, memory);
        if (i % fills_per_wait == 0)
            wait_for_gpu();
    }
    for (uint64_t i = 0; i < 24; i++) {
        launch(47, memory + 256 * (i % 2));
        if (i % 2)
            wait_for_gpu();
    }
    for (uint64_t step = 0; step < 24; step++) {
        run_transformer_step(memory, step);
        for (uint64_t layer = 0; layer < 9; layer++) {
            launch(44, memory + (layer < 7 ? 0 : 512));
            launch(45, memory + (layer < 7 ? 0 : 512));
            launch(44, memory + 256 * layer);
            launch(44, memory + 256 * layer);
            launch(46, memory + 256 * layer);
        }
        if (step % 4 == 3)
            wait_for_gpu();
    }
    expect_steady_step_of(1360 + 9 * 5);
    cr_assert_eq(program.steps_found, 1);
}

Test(steps, a_set_up_loop_that_waited_does_not_come_back_for_its_kernel)
{
    run_after_constant_folding(1);
}

Test(steps, a_set_up_loop_that_waited_every_other_time_does_not_come_back)
{
    run_after_constant_folding(2);
}

Test(steps, a_set_up_loop_that_never_waited_does_not_come_back)
{
    run_after_constant_folding(10);
}

Test(steps, one_kernel_comes_back_after_long_other_work)
{
    uint64_t memory = allocate(1 << 20);

    for (int i = 0; i < 10000; i++)
        launch(0, memory);
    for (uint64_t i = 0; i < 200; i++)
        launch(1 + (int)random_below(40), memory);
    for (int i = 0; i < 20; i++)
        launch(0, memory + 256);
    expect_one_move_at(10000, 0);
}

Test(steps, launches_that_never_repeat_keep_memory_bounded)
{
    uint64_t memory = allocate(1 << 30);

    for (int step = 0; step < 20000; step++) {
        for (int i = 0; i < 10; i++)
            launch(i == 0 || step < 20 ? i : 1 + (int)random_below(40), memory);
        wait_for_gpu();
    }
    expect_steady_step_of(10);
    cr_assert_eq(program.tracker->paths.count, PATHS_MAX);
    cr_assert_leq(tree().node_count, 2 * PATHS_MAX);
}

/* Bodies of all lengths, from few kernels, so that they nest, overlap and resemble each other. */
Test(steps, a_jumble_of_loops_ends_in_the_right_one)
{
    uint64_t memory = allocate(1 << 30);
    int body[2048];

    for (int loop = 0; loop < 100; loop++) {
        uint32_t length = 1 + random_below(1U << random_below(12));
        uint32_t wait_every = 1 + random_below(2 * length);

        for (uint32_t i = 0; i < length; i++)
            body[i] = (int)random_below(3);
        for (uint32_t i = length * (1 + random_below(20)); i-- > 0;) {
            launch(body[i % length], memory + 16UL * (i % length), memory + random_below(2));
            if (i % wait_every == 0)
                wait_for_gpu();
        }
    }
    program.mismatch_count = 0;
    for (uint64_t step = 0; step < STEPS; step++) {
        launch(10, memory + (step < CHANGE_AT ? 0 : 256));
        launch(11, memory);
        wait_for_gpu();
    }
    finish();
    cr_assert_geq(program.mismatch_count, 1);
    cr_assert_eq(program.mismatches[(program.mismatch_count - 1) % MAX_SEEN].step, CHANGE_AT);
}

Test(steps, an_allocation_is_dated_even_after_its_launch_is_forgotten)
{
    uint64_t memory = allocate(BUFFER_SIZE);
    const struct tracker *tracker = program.tracker;

    for (int i = 0; i < 2 * HISTORY_LAUNCHES; i++)
        launch(i % 4, memory);

    cr_assert_eq(steps_number_at(&tracker->steps, &tracker->history, 41), 10);
    cr_assert_eq(steps_number_at(&tracker->steps, &tracker->history, 100001), 25000);
}
