/* Static and dynamic pointers, and the cause that each change is given. */
#include <criterion/criterion.h>

#include "tests/unit/tracker/program.h"

enum {
    PLAIN = 0,
    PACKED = FIRST_STRUCT_KERNEL
};

static uint64_t input;
static uint64_t other;

static void start(void)
{
    program_start();
    input = allocate(BUFFER_SIZE);
    other = allocate(BUFFER_SIZE);
}

TestSuite(pointers, .init = start, .fini = program_stop);

/* With no wait, these steps are judged only at the end, after everything has been freed. */
static void run(int steps, int kernel, uint64_t first, uint64_t second)
{
    for (int i = 0; i < steps; i++)
        launch(kernel, first, 42, second);
}

static const struct mismatch *expect(uint32_t count, enum cause cause)
{
    release(input);
    release(other);
    finish();
    cr_assert_eq(program.mismatch_count, count, "%u mismatches", program.mismatch_count);
    for (uint32_t i = 0; i < count; i++)
        cr_assert_eq(program.mismatches[i].cause, cause);
    return &program.mismatches[0];
}

Test(pointers, another_live_allocation_is_a_move)
{
    run(10, PLAIN, 0, input);
    run(10, PLAIN, 0, other);
    const struct mismatch *found = expect(1, CAUSE_MOVED);

    cr_assert(found->place.arg == 2 && found->place.offset == 0 && found->step == 10);
    cr_assert(found->old.address == input && found->new.address == other);
    cr_assert(found->old.allocation.live && found->new.allocation.live);
}

Test(pointers, a_move_inside_a_struct_has_its_offset)
{
    run(10, PACKED, 0, input);
    run(10, PACKED, 0, other);
    const struct mismatch *found = expect(1, CAUSE_MOVED);

    cr_assert(found->place.arg == 0 && found->place.offset == 16);
}

Test(pointers, the_same_address_again_is_reallocated)
{
    run(10, PACKED, input, other);
    release(input);
    allocate_at(input, BUFFER_SIZE);
    run(10, PACKED, input, other);
    const struct mismatch *found = expect(1, CAUSE_REALLOCATED);

    cr_assert(found->old.allocation.generation == 1 && !found->old.allocation.live);
    cr_assert(found->new.allocation.generation == 3 && found->new.allocation.live);
}

Test(pointers, a_move_from_freed_memory_is_freed)
{
    run(10, PLAIN, input, 0);
    release(input);
    run(10, PLAIN, other, 0);
    cr_assert_eq(expect(1, CAUSE_FREED)->old.allocation.freed.launch, 10);
}

Test(pointers, a_dangling_argument_counts_at_every_launch)
{
    run(10, PLAIN, input, 0);
    release(input);
    run(5, PLAIN, input, 0);
    cr_assert_not(expect(5, CAUSE_FREED)->new.allocation.live);
}

Test(pointers, misalignment_is_judged_before_the_address)
{
    run(10, PLAIN, input, 0);
    for (uint64_t i = 0; i < 6; i++)
        run(1, PLAIN, other + 64 * i + 4, 0);
    run(3, PLAIN, other, 0);
    cr_assert_eq(expect(6, CAUSE_MISALIGNED)->old.address, input);
}

Test(pointers, a_dynamic_pointer_is_watched_for_alignment)
{
    for (uint64_t i = 0; i < 20; i++)
        run(1, PLAIN, input + 64 * i, 0);
    program.copied_base = input;
    run(1, PLAIN, input + 8, 0);
    cr_assert(expect(1, CAUSE_MISALIGNED)->copied);
}

Test(pointers, one_that_was_never_aligned_is_no_finding)
{
    run(10, PLAIN, input + 4, 0);
    run(10, PLAIN, input + 8, 0);
    expect(0, CAUSE_MISALIGNED);
}

Test(pointers, memory_allocated_anew_each_step_is_dynamic)
{
    for (int i = 0; i < 20; i++) {
        run(1, PLAIN, input, other);
        allocate_at(input, BUFFER_SIZE);
    }
    expect(0, CAUSE_REALLOCATED);
}

Test(pointers, padding_that_was_once_no_pointer_is_ignored)
{
    run(10, PACKED, input, other);
    run(1, PACKED, input, 0xdeadbeef);
    run(10, PACKED, input, other + 3);
    expect(0, CAUSE_MISALIGNED);
}

Test(pointers, padding_that_outlives_its_allocation_is_ignored)
{
    run(10, PACKED, input, other);
    release(other);
    run(10, PACKED, input, other);
    expect(0, CAUSE_FREED);
}

Test(pointers, padding_that_echoes_a_pointer_is_not_a_second_finding)
{
    run(10, PACKED, input, input);
    run(10, PACKED, other, other);
    cr_assert_eq(expect(1, CAUSE_MOVED)->place.offset, 0);
}

Test(pointers, an_unknown_kernel_is_only_a_place_in_the_step)
{
    for (int i = 0; i < 20; i++) {
        tracker_launch(program.tracker, &program.allocations, &(struct tracked_launch){0});
        run(1, PLAIN, i < 10 ? input : other, 0);
    }
    cr_assert_eq(expect(1, CAUSE_MOVED)->site, 1);
}

Test(pointers, words_keep_to_their_arguments)
{
    static const struct kernel_param params[] = {{0, 4}, {4, 4}, {8, 8}, {20, 20}, {40, 8}};
    static const struct kernel kernel = {"mixed", params, 5, 48};
    uint64_t args[] = {1, 2, 3, 4, 5, 6};
    struct word_cursor cursor = {&kernel, (const unsigned char *)args, 44, 0, 0};
    struct word_place place;
    uint64_t value;

    cr_assert(words_next(&cursor, &place, &value) && value == 2 && place.whole);
    cr_assert(words_next(&cursor, &place, &value) && value == 4 && place.offset == 4);
    cr_assert(words_next(&cursor, &place, &value) && value == 5 && !place.whole);
    cr_assert_not(words_next(&cursor, &place, &value));
}
