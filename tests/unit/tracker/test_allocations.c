/* The allocation table and the tree under it. */
#include <criterion/criterion.h>

#include "tests/unit/tracker/program.h"

TestSuite(allocations, .init = program_start, .fini = program_stop);

static struct allocations *const table = &program.allocations;
static const struct moment later = {.time_ns = 2};

Test(allocations, an_interior_pointer_finds_its_allocation)
{
    allocate_at(0x1000, 0x100);

    cr_assert_null(allocations_find_live(table, 0xfff));
    cr_assert_eq(allocations_find_live(table, 0x1000)->base, 0x1000);
    cr_assert_eq(allocations_find_live(table, 0x10ff)->base, 0x1000);
    cr_assert_null(allocations_find_live(table, 0x1100));
    cr_assert_null(allocations_find_live(table, UINT64_MAX));
}

Test(allocations, a_reused_address_is_a_new_generation)
{
    allocate_at(0x1000, 0x100);
    release(0x1000);
    cr_assert_null(allocations_find_live(table, 0x1010));
    cr_assert_not(allocations_find(table, 0x1010)->live);
    allocate_at(0x1000, 0x100);

    cr_assert_eq(allocations_find(table, 0x1010)->generation, 2);
    cr_assert_not(allocations_recall(table, 0x1010, 1)->live);
    cr_assert(allocations_recall(table, 0x1010, 2)->live);
    cr_assert_eq(table->frees, 1);
}

Test(allocations, a_new_allocation_frees_what_it_overlaps)
{
    for (uint64_t base = 0x1000; base < 0x1400; base += 0x100)
        allocate_at(base, 0x100);
    allocate_at(0x10ff, 0x102);

    cr_assert_eq(table->frees, 3);
    cr_assert_null(allocations_find_live(table, 0x1000));
    cr_assert_not_null(allocations_find_live(table, 0x1300));
}

Test(allocations, a_late_free_spares_a_newer_allocation)
{
    allocate_at(0x1000, 0x100);
    allocate_at(0x1000, 0x100);
    allocations_free(table, 0x1000, 1, 1, &later);

    cr_assert_eq(allocations_find_live(table, 0x1000)->generation, 2);
}

Test(allocations, a_range_frees_those_that_start_in_it)
{
    for (uint64_t base = 0x1000; base < 0x1400; base += 0x100)
        allocate_at(base, 0x100);
    allocations_free(table, 0x1080, 0x280, UINT64_MAX, &later);

    cr_assert_not_null(allocations_find_live(table, 0x1080));
    cr_assert_null(allocations_find_live(table, 0x1100));
    cr_assert_null(allocations_find_live(table, 0x1200));
    cr_assert_not_null(allocations_find_live(table, 0x1300));
}

Test(allocations, the_end_of_a_context_frees_only_its_own)
{
    int context;

    allocations_add(table, &(struct allocation){.base = 0x1000, .size = 8, .context = &context});
    allocate_at(0x2000, 8);

    uint64_t generation = table->generation;

    /* In a new context that has been given the same handle. */
    allocations_add(table, &(struct allocation){.base = 0x3000, .size = 8, .context = &context});
    allocations_free_context(table, &context, generation, &later);

    cr_assert_eq(allocations_find(table, 0x1000)->freed.time_ns, later.time_ns);
    cr_assert_not_null(allocations_find_live(table, 0x2000));
    cr_assert_not_null(allocations_find_live(table, 0x3000));
}

static const struct allocation import = {.base = 0x1000, .size = 8, .kind = ALLOCATION_IMPORTED};

Test(allocations, only_the_last_close_frees_an_import)
{
    allocations_open(table, &import);
    allocations_open(table, &import);
    allocations_close(table, 0x1000, table->generation, &later);

    cr_assert_eq(allocations_find_live(table, 0x1000)->generation, 1);
    cr_assert_eq(table->frees, 0);

    allocations_close(table, 0x1000, table->generation, &later);

    cr_assert_null(allocations_find_live(table, 0x1000));
    cr_assert_eq(table->frees, 1);
}

Test(allocations, a_late_close_spares_a_newer_import)
{
    allocate_at(0x1000, 8);
    allocations_open(table, &import);
    allocations_close(table, 0x1000, 1, &later);

    cr_assert_eq(allocations_find_live(table, 0x1000)->generation, 2);
}

Test(allocations, the_end_of_a_context_closes_every_open)
{
    int context;
    struct allocation in_context = import;

    in_context.context = &context;
    allocations_open(table, &in_context);
    allocations_open(table, &in_context);
    allocations_free_context(table, &context, table->generation, &later);

    cr_assert_null(allocations_find_live(table, 0x1000));
}

Test(allocations, empty_and_wrapping_ranges_are_harmless)
{
    cr_assert_not(allocations_add(table, &(struct allocation){.base = 0x1000}));
    allocate_at(UINT64_MAX - 16, 4096);

    cr_assert_null(allocations_find(table, 0x10));
    cr_assert_not_null(allocations_find(table, UINT64_MAX - 1));
}

Test(allocations, disowned_memory_is_not_freed_memory)
{
    allocate_at(0x1000, 0x100);
    release(0x1000);
    allocations_disown(table, 0x1000, 0x10);

    cr_assert_null(allocations_find(table, 0x1000));
    cr_assert_not_null(allocations_recall(table, 0x1000, 1));
}

Test(allocations, the_history_is_bounded)
{
    uint64_t first = program.next_address;

    for (int i = 0; i <= ALLOCATIONS_HISTORY; i++)
        release(allocate(16));

    cr_assert_null(allocations_find(table, first));
    cr_assert_null(allocations_recall(table, first, 1));
    cr_assert_not_null(allocations_recall(table, first + 16, 2));
}

Test(allocations, the_tree_stays_shallow_and_right_under_churn)
{
    enum {
        SLOTS = 100000,
        AVL_HEIGHT_LIMIT = 24
    };
    static bool live[SLOTS];
    int wrong = 0;

    for (uint32_t i = 0; i < 3 * SLOTS; i++) {
        uint64_t slot = i < SLOTS ? i : random_below(SLOTS);

        if (live[slot])
            release(64 * slot);
        else
            allocations_add(table, &(struct allocation){.base = 64 * slot, .size = 48});
        live[slot] = !live[slot];
        wrong += table->live_ranges->height > AVL_HEIGHT_LIMIT;
    }
    for (uint64_t slot = 0; slot < SLOTS; slot++) {
        wrong += (allocations_find_live(table, 64 * slot + 47) != NULL) != live[slot];
        wrong += allocations_find(table, 64 * slot + 48) != NULL;
    }
    cr_assert_eq(wrong, 0);
}
