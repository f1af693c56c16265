/* Blocks inside driver allocations. */
#include <criterion/criterion.h>

#include "tests/unit/tracker/program.h"
#include "tracker/memory/block_log.h"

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
 */
Test(blocks, a_new_odd_word_of_an_unchanged_kernel_is_no_view)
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
        wait_for_gpu();
    }
    finish();
    cr_assert_gt(program.steps_found, 0);
    cr_assert_eq(program.mismatch_count, 0, "%u mismatches", program.mismatch_count);
}

Test(blocks, a_log_is_bounded_and_is_applied_in_order)
{
    static struct block_log log;
    uint64_t counts[POOL_NAMES] = {0};

    for (int i = 0; i < BLOCK_LOG_SIZE / 2 - 1; i++) {
        cr_assert(block_log_append(&log, block_change_of(segment, BLOCK, POOL_CUPY)));
        cr_assert(block_log_append(&log, (struct block_change){.base = segment}));
    }
    block_log_append(&log, block_change_of(segment + BLOCK, BLOCK, POOL_PYTORCH));
    cr_assert(block_log_append(&log, (struct block_change){.base = segment + BLOCK + 1}));
    cr_assert_not(block_log_append(&log, (struct block_change){.base = segment + BLOCK}));
    block_log_apply(&log, &blocks, &program.allocations, counts);
    blocks_catch_up(&blocks);
    cr_assert(log.count == 0 && counts[POOL_CUPY] == BLOCK_LOG_SIZE / 2 - 1);
    cr_assert_null(blocks_find_innermost(&program.allocations, segment));
    cr_assert_eq(blocks_find_innermost(&program.allocations, segment + BLOCK)->base,
                 segment + BLOCK);
}
