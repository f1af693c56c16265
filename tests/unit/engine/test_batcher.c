#include <criterion/criterion.h>

#include "shim/policy/batcher.h"
#include "util/hash.h"

enum {
    MIN = 3,
    MAX = 128,
    STEP = 1400
};

static struct batcher batcher = {.min_length = MIN, .max_length = MAX};
static const struct cut_plan by_content;

static bool add(uint64_t identity, uint64_t position, const struct cut_plan *plan)
{
    bool ends = batcher_add(&batcher, identity, position, plan);

    if (ends)
        batcher_restart(&batcher);
    return ends;
}

static uint64_t kernel_at(uint64_t position)
{
    return hash_mix(7, position % STEP) % 60;
}

/* Runs one step, with a pause after operation `pause_at`, and marks where its batches end. */
static void run_step(bool ends[STEP], uint64_t pause_at)
{
    for (uint64_t i = 0; i < STEP; i++) {
        ends[i] = add(kernel_at(i), i, &by_content);
        if (i == pause_at && !ends[i])
            batcher_note_pause(&batcher);
    }
}

/* Whatever their lengths, these intervals end with the same kernels. */
static size_t cut_interval(const struct cut_plan *plan, uint32_t *lengths)
{
    size_t count = 0;
    uint32_t length = 0;

    for (uint64_t i = 0; i < plan->expected; i++) {
        length++;
        if (add(kernel_at(plan->expected - i), i, plan)) {
            lengths[count++] = length;
            length = 0;
        }
    }
    cr_assert_eq(length, 0, "the expected end must end a batch");
    return count;
}

Test(batcher, keeps_batches_within_bounds_and_mostly_long)
{
    enum {
        OPS = 100000
    };
    uint32_t length = 0;
    uint32_t batches = 0;

    for (uint64_t i = 0; i < OPS; i++) {
        length++;
        if (add(hash_mix(3, i), i, &by_content)) {
            cr_assert(length >= MIN && length <= MAX, "a batch of %u", length);
            length = 0;
            batches++;
        }
    }
    cr_assert(batches > OPS / MAX && batches < OPS / (MAX / 2), "%u batches", batches);
}

Test(batcher, gives_every_short_loop_long_batches)
{
    for (uint64_t loop = 0; loop < 2000; loop++) {
        int batches = 0;

        for (uint64_t i = 0; i < 1000; i++)
            batches += add(hash_mix(loop, i % (1 + loop % 7)), i, &by_content);
        cr_assert_leq(batches, 1000 / (MAX / 2) + 3);
    }
}

Test(batcher, falls_back_into_step_after_a_divergence)
{
    bool before[STEP];
    bool after[STEP];

    for (int i = 0; i < 4; i++)
        run_step(before, STEP);
    for (uint64_t i = 0; i < 37; i++)
        add(1000 + i, i, &by_content);
    for (int i = 0; i < 2; i++)
        run_step(after, STEP);
    cr_assert_arr_eq(after, before, sizeof before);
}

Test(batcher, moves_no_cut_for_a_chance_pause)
{
    bool calm[STEP];
    bool paused[STEP];

    for (int i = 0; i < 4; i++)
        run_step(calm, STEP);
    for (uint64_t step = 0; step < 200; step++) {
        run_step(paused, step * 631 % STEP);
        cr_assert_arr_eq(paused, calm, sizeof calm, "in step %d", (int)step);
    }
}

Test(batcher, cuts_where_the_program_keeps_pausing_until_it_stops)
{
    bool ends[STEP];
    uint64_t place = 700;

    for (int i = 0; i < 4; i++)
        run_step(ends, STEP);
    place += ends[place];
    for (int i = 0; i < 3; i++)
        run_step(ends, place);
    cr_assert(ends[place]);
    for (int i = 0; i < 200; i++)
        run_step(ends, STEP);
    cr_assert_not(ends[place]);
}

Test(batcher, learns_a_pause_after_the_last_of_identical_layers)
{
    enum {
        LAYER = 5,
        LAYERS = 8,
        TAIL = 7,
        LENGTH = LAYER * LAYERS + TAIL
    };
    int cuts = 0;

    for (int step = 0; step < 10; step++) {
        for (uint64_t i = 0; i < LENGTH; i++) {
            bool ends = add(i < LENGTH - TAIL ? i % LAYER : i, i, &by_content);

            if (i + 1 == LENGTH - TAIL && !ends)
                batcher_note_pause(&batcher);
            cuts += i + 1 == LENGTH - TAIL && ends;
        }
    }
    cr_assert_geq(cuts, 6);
}

Test(batcher, starts_and_ends_an_interval_with_short_batches)
{
    uint32_t lengths[STEP];
    size_t count = cut_interval(&(struct cut_plan){500, true, .ramp_end = true}, lengths);

    cr_assert_eq(lengths[0], 8);
    cr_assert_eq(lengths[1], 16);
    cr_assert_leq(lengths[count - 1], 6);
    cr_assert_leq(count, 14);
}

Test(batcher, ends_intervals_of_different_lengths_with_the_same_gentle_ramp)
{
    enum {
        SHARED = 12
    };
    uint32_t first[STEP];
    uint32_t other[STEP];
    size_t count = cut_interval(&(struct cut_plan){STEP, true, true, .gently = true}, first);

    for (uint32_t expected = STEP + 1; expected < STEP + 100; expected++) {
        struct cut_plan plan = {expected, true, true, .gently = true};
        size_t other_count = cut_interval(&plan, other);

        cr_assert_arr_eq(first + count - SHARED, other + other_count - SHARED,
                         SHARED * sizeof *first, "in an interval of %u", expected);
    }
}

/* How long after the program's last launch a GPU is done, if it gets each batch as that ends. */
static uint64_t gpu_lag(bool gently, uint64_t launch_time, uint64_t kernel_time)
{
    uint32_t lengths[STEP];
    size_t count = cut_interval(&(struct cut_plan){STEP, true, true, .gently = gently}, lengths);
    uint64_t program = 0;
    uint64_t gpu = 0;

    for (size_t i = 0; i < count; i++) {
        program += lengths[i] * launch_time;
        gpu = (gpu > program ? gpu : program) + lengths[i] * kernel_time;
    }
    return gpu - program;
}

Test(batcher, keeps_a_gpu_busy_that_is_a_little_slower_than_the_program)
{
    uint64_t at_best = STEP * UINT64_C(25);
    uint64_t lost = gpu_lag(true, 100, 125) - at_best;

    cr_assert_leq(lost, 1000);
    cr_assert_geq(gpu_lag(false, 100, 125) - at_best, 3 * lost);
}

Test(batcher, leaves_little_to_a_gpu_that_is_a_little_faster_than_the_program)
{
    uint64_t lost = gpu_lag(true, 100, 75);

    cr_assert_leq(lost, 800);
    cr_assert_geq(gpu_lag(false, 100, 75), 3 * lost);
}

Test(batcher, ends_little_after_a_burst_that_the_gpu_only_just_keeps_up_with)
{
    enum {
        GAP = 2
    };

    for (uint32_t expected = 200; expected <= STEP; expected += 200) {
        uint32_t lengths[STEP];
        size_t count = cut_interval(&(struct cut_plan){expected, true, .gently = true}, lengths);
        uint64_t program = 0;
        uint64_t gpu = 0;

        for (size_t i = 0; i < count; i++) {
            program += lengths[i];
            gpu = (gpu + GAP > program ? gpu + GAP : program) + lengths[i];
        }
        /* Equal batches of the best length end late by the root of this. */
        cr_expect_leq((gpu - program) * (gpu - program), UINT64_C(4) * GAP * expected, "in %u",
                      expected);
    }
}

Test(batcher, leaves_no_remainder_too_short_for_a_graph)
{
    uint32_t lengths[STEP];

    for (uint32_t expected = MIN; expected < 600; expected++) {
        for (int ramps = 0; ramps < 32; ramps++) {
            size_t count = cut_interval(&(struct cut_plan){expected, ramps & 1, ramps & 2,
                                                           ramps & 4, ramps & 8, ramps & 16},
                                        lengths);

            for (size_t i = 0; i < count; i++)
                cr_assert(lengths[i] >= MIN && lengths[i] <= MAX, "%u of %u", lengths[i], expected);
        }
    }
}
