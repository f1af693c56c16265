/* Blocks inside driver allocations. */
#include <criterion/criterion.h>

#include "tests/unit/tracker/program.h"
#include "tracker/memory/block_log.h"
#include "util/hash.h"

enum {
    SEGMENT = 1 << 24,
    BLOCK = 512
};

static struct blocks blocks;
static uint64_t segment;

static void start(void)
{
    program_start();
    segment = allocate(SEGMENT);
}

static void stop(void)
{
    program_stop();
    allocations_clear(&blocks.table);
}

TestSuite(blocks, .init = start, .fini = stop);

static void add_block(uint64_t base, uint32_t capture)
{
    blocks_add(&blocks, &program.allocations,
               &(struct allocation){.base = base,
                                    .size = BLOCK,
                                    .kind = ALLOCATION_BLOCK,
                                    .in_graph_pool = capture != 0,
                                    .allocated.capture = capture});
}

static void free_block(uint64_t base, uint32_t capture)
{
    blocks_free(&blocks, base, &(struct moment){.capture = capture});
}

static const struct allocation *innermost(uint64_t address)
{
    blocks_catch_up(&blocks);
    return blocks_find_innermost(&program.allocations, address);
}

static void watch(uint64_t address, uint32_t capture)
{
    blocks_catch_up(&blocks);
    allocations_watch(&blocks.table, address, capture);
}

Test(blocks, come_before_their_allocation_and_share_its_generations)
{
    add_block(segment + BLOCK, 0);
    cr_assert_eq(innermost(segment + BLOCK + 8)->generation, 2);
    cr_assert_eq(innermost(segment)->generation, 1);
    cr_assert_eq(innermost(allocate(BLOCK))->generation, 3);
    free_block(segment + BLOCK, 0);
    cr_assert_null(innermost(segment + BLOCK));
    cr_assert_not(blocks_recall(&program.allocations, segment + BLOCK, 2)->live);
}

Test(blocks, end_with_their_allocation_even_if_the_pool_says_nothing)
{
    add_block(segment, 0);
    release(segment);
    cr_assert_not(innermost(segment)->live);
    allocate_at(segment, SEGMENT);
    cr_assert_eq(innermost(segment)->kind, ALLOCATION_DEVICE);
}

Test(blocks, outlast_a_mapping_that_is_replaced)
{
    add_block(segment, 0);
    allocations_add(
        &program.allocations,
        &(struct allocation){.base = segment, .size = SEGMENT, .kind = ALLOCATION_MAPPED});
    cr_assert_eq(innermost(segment)->kind, ALLOCATION_BLOCK);
}

Test(blocks, that_nobody_looks_at_never_reach_the_table)
{
    add_block(segment, 0);
    for (uint64_t i = 1; i < 5 * (uint64_t)POOL_CACHE_SIZE; i++) {
        add_block(segment + i * BLOCK, 0);
        free_block(segment + i * BLOCK, 0);
    }
    cr_assert_eq(blocks.table.version, 0);
    cr_assert_eq(innermost(segment)->generation, 2);
}

Test(blocks, more_than_the_cache_holds_are_all_kept)
{
    for (uint64_t i = 0; i < 3 * (uint64_t)POOL_CACHE_SIZE; i++)
        add_block(segment + i * BLOCK, 0);
    for (uint64_t i = 0; i < 3 * (uint64_t)POOL_CACHE_SIZE; i++)
        cr_assert_eq(innermost(segment + i * BLOCK)->generation, i + 2);
}

Test(blocks, only_a_watched_free_counts_and_other_frees_do_not_push_it_out)
{
    add_block(segment, 0);
    watch(segment, 1);
    free_block(segment, 0);
    for (int i = 0; i < 2 * ALLOCATIONS_HISTORY; i++) {
        add_block(segment, 0);
        blocks_catch_up(&blocks);
        free_block(segment, 0);
    }
    cr_assert_eq(blocks.table.watched_frees, 1);
    cr_assert_not_null(blocks_recall(&program.allocations, segment, 2));
    cr_assert_null(blocks_recall(&program.allocations, segment, 3));
}

Test(blocks, of_a_graphs_pool_count_only_if_dropped_outside_captures_and_not_handed_on)
{
    const uint64_t temporary = segment;
    const uint64_t handed_on = temporary + BLOCK;
    const uint64_t output = handed_on + BLOCK;

    for (uint64_t base = temporary; base <= output; base += BLOCK) {
        add_block(base, 1);
        watch(base, 1);
    }
    watch(handed_on, 2);
    free_block(temporary, 2);
    free_block(handed_on, 0);
    cr_assert_eq(blocks.table.watched_frees, 0);
    free_block(output, 0);
    cr_assert_eq(blocks.table.watched_frees, 1);
}

/* From step 30 the view goes to two other kernels. Another view was never aligned, and the
 * struct has a flag on top of a left-over pointer. */
Test(blocks, a_view_that_loses_alignment_is_found_under_another_kernel)
{
    const uint64_t view = segment + BLOCK;
    const uint64_t odd = view + BLOCK;

    for (uint64_t base = segment; base <= odd; base += BLOCK)
        add_block(base, 0);
    blocks_catch_up(&blocks);
    for (int step = 0; step < 40; step++) {
        launch(0, segment);
        launch(1, segment);
        if (step < 30) {
            launch(2, segment, view, odd + 4);
        } else {
            launch(3, segment);
            launch(FIRST_STRUCT_KERNEL, odd + 4, segment, view + 4, segment + 1);
        }
        launch(4, segment);
        wait_for_gpu();
    }
    finish();
    cr_assert_eq(program.mismatch_count, 10, "%u mismatches", program.mismatch_count);
    for (int i = 0; i < 10; i++) {
        cr_assert_eq(program.mismatches[i].cause, CAUSE_MISALIGNED);
        cr_assert_eq(program.mismatches[i].old.address, view);
        cr_assert_eq(program.mismatches[i].new.address, view + 4);
    }
}

/* As in PyTorch's optimisers: a float on top of a left-over pointer comes to point into a tensor.
 * An earlier kernel of the step changes at the same time. */
static void expect_new_odd_word_is_no_view(bool changes_later_kernel)
{
    const uint64_t tensor = segment + BLOCK;

    add_block(segment, 0);
    add_block(tensor, 0);
    blocks_catch_up(&blocks);
    for (int step = 0; step < 40; step++) {
        launch(0, segment);
        launch(step < 30 ? 1 : 2, segment);
        launch(3, segment);
        launch(FIRST_STRUCT_KERNEL, step < 30 ? tensor : 0, step < 30 ? 0 : tensor + 4);
        launch(4, segment);
        if (changes_later_kernel) {
            launch(step < 30 ? 5 : 6, segment);
            launch(7, segment);
        }
        wait_for_gpu();
    }
    finish();
    cr_assert_gt(program.steps_found, 0);
    cr_assert_eq(program.mismatch_count, 0, "%u mismatches", program.mismatch_count);
}

Test(blocks, a_new_odd_word_of_an_unchanged_kernel_is_no_view)
{
    expect_new_odd_word_is_no_view(false);
}

/* Between two changes, a site is like the old one neither from the start nor from the end. */
Test(blocks, nor_is_it_one_between_two_changed_kernels)
{
    expect_new_odd_word_is_no_view(true);
}

static struct block_log block_log;

static bool log_change(uint64_t base, uint64_t size)
{
    return block_log_append(&block_log, (struct block_change){base, size});
}

static uint64_t apply_log(void)
{
    uint64_t count = block_log_apply(&block_log, POOL_PYTORCH, &blocks, &program.allocations);

    block_log_open(&block_log);
    return count;
}

Test(blocks, a_log_is_bounded_and_is_applied_in_order)
{
    cr_assert_not(log_change(segment, BLOCK));
    block_log_open(&block_log);
    for (int i = 0; i < BLOCK_LOG_SIZE / 2 - 1; i++)
        cr_assert(log_change(segment, BLOCK) && log_change(segment, 0));
    cr_assert(log_change(segment + BLOCK, BLOCK) && log_change(segment + BLOCK + 1, 0));
    cr_assert_not(log_change(segment + BLOCK, 0));
    cr_assert_eq(apply_log(), BLOCK_LOG_SIZE / 2);
    cr_assert(block_log_is_empty(&block_log));
    blocks_catch_up(&blocks);
    cr_assert_null(blocks_find_innermost(&program.allocations, segment));
    cr_assert_eq(blocks_find_innermost(&program.allocations, segment + BLOCK)->base,
                 segment + BLOCK);
    block_log_close(&block_log);
    cr_assert_not(log_change(segment, BLOCK));
}

Test(blocks, a_log_counts_from_when_it_was_opened)
{
    block_log_open(&block_log);
    cr_assert(log_change(segment, BLOCK) && log_change(segment, 0));
    cr_assert_eq(block_log_used(&block_log), 2);
    apply_log();
    cr_assert(log_change(segment, BLOCK));
    cr_assert_eq(block_log_used(&block_log), 1);
    block_log_close(&block_log);
    cr_assert_eq(block_log_used(&block_log), 0);
}

/* A few addresses come often and many seldom, and more are live than the pool cache holds. */
Test(blocks, a_log_leaves_out_nothing_that_decides_what_is_live)
{
    enum {
        PLACES = 4 * POOL_CACHE_SIZE,
        CHANGES = 100 * BLOCK_LOG_SIZE
    };
    static bool is_live[PLACES];

    for (uint64_t i = 1; i <= CHANGES; i++) {
        uint64_t draw = hash_mix(hash_mix(1, i), i);
        uint64_t place = draw % (PLACES >> (draw >> 40) % 12);

        is_live[place] = !is_live[place];
        while (!log_change(segment + place * BLOCK, is_live[place] ? BLOCK : 0))
            apply_log();
    }
    apply_log();
    blocks_catch_up(&blocks);
    for (uint64_t place = 0; place < PLACES; place++)
        cr_assert_eq(allocations_find_live(&blocks.table, segment + place * BLOCK) != NULL,
                     is_live[place], "block %d", (int)place);
}
