/* The shortcut past the allocation table must answer as the table does. */
#include <criterion/criterion.h>

#include "tracker/memory/pages.h"
#include "util/hash.h"

#define PAGE ((uint64_t)PAGE_BYTES)

static struct allocations table;
static struct pages pages;
static const int contexts[2];

static void clear(void)
{
    allocations_clear(&table);
}

TestSuite(pages, .fini = clear);

static void add(uint64_t base, uint64_t size, enum allocation_kind kind, const void *context)
{
    struct allocation made = {.base = base, .size = size, .kind = kind, .context = context};

    cr_assert(allocations_add(&table, &made));
}

static bool ask(uint64_t address, const void *context)
{
    return pages_is_device_memory(&pages, &table, address, context);
}

Test(pages, a_page_that_was_asked_about_needs_no_tree)
{
    add(4 * PAGE, PAGE, ALLOCATION_DEVICE, contexts);
    cr_assert(ask(4 * PAGE, contexts));

    struct allocations treeless = {.frees = table.frees};

    cr_assert(pages_is_device_memory(&pages, &treeless, 5 * PAGE - 1, contexts));
}

Test(pages, part_of_a_page_says_nothing_of_the_rest)
{
    add(4 * PAGE + 1, 2 * PAGE - 2, ALLOCATION_DEVICE, contexts);

    cr_assert(ask(4 * PAGE + 1, contexts));
    cr_assert_not(ask(4 * PAGE, contexts));
    cr_assert(ask(5 * PAGE, contexts));
    cr_assert_not(ask(6 * PAGE - 1, contexts));
}

/* Far-apart addresses share a group, and allocations replace one another. */
static uint64_t draw_address(uint64_t dice)
{
    return (dice >> 8) % 2 * PAGE_GROUPS * PAGES_PER_GROUP * PAGE + (dice >> 16) % 64 * PAGE / 4;
}

Test(pages, agree_with_the_table_under_churn)
{
    int found_count = 0;

    for (uint64_t turn = 1; turn <= 200000; turn++) {
        uint64_t dice = hash_mix(hash_mix(1, turn), turn);
        uint64_t address = draw_address(dice);
        const void *context = &contexts[(dice >> 24) % 8 == 0];

        if (dice % 64 == 0)
            add(address, ((dice >> 32) % 12 + 1) * PAGE / 4,
                (dice >> 40) % 4 ? ALLOCATION_DEVICE : ALLOCATION_MANAGED, context);
        else if (dice % 64 == 1)
            allocations_free(&table, address, PAGE, UINT64_MAX, &(struct moment){0});

        const struct allocation *live = allocations_find_live(&table, address);
        bool expected = live && live->kind == ALLOCATION_DEVICE && live->context == context;

        found_count += expected;
        if (ask(address, context) != expected)
            cr_assert_fail("turn %lu", turn);
    }
    cr_assert_gt(found_count, 20000);
}
