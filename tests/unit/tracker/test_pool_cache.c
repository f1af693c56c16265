/* A table behind a pool_cache must end up as one that was told everything at once. */
#include <criterion/criterion.h>

#include "tracker/memory/pool_cache.h"
#include "util/hash.h"

static struct pool_cache pool_cache;
static struct allocations table;
static struct allocations direct;
static const struct moment later = {.time_ns = 2};

static void clear(void)
{
    allocations_clear(&table);
    allocations_clear(&direct);
}

TestSuite(pool_cache, .fini = clear);

static void add(uint64_t base, uint64_t size)
{
    struct allocation made = {.base = base, .size = size, .kind = ALLOCATION_POOL};

    pool_cache_add(&pool_cache, &table, &made);
    allocations_add(&direct, &made);
}

static void release(uint64_t base)
{
    if (!pool_cache_free(&pool_cache, base, UINT64_MAX, &later))
        allocations_free(&table, base, 1, UINT64_MAX, &later);
    allocations_free(&direct, base, 1, UINT64_MAX, &later);
}

Test(pool_cache, a_reused_address_never_reaches_the_table)
{
    for (int i = 0; i < 100000; i++) {
        add(0x1000, 0x100);
        release(0x1000);
    }
    cr_assert_eq(table.version, 0);
    cr_assert_eq(pool_cache.frees, 100000);

    pool_cache_empty(&pool_cache, &table);

    const struct allocation *last = allocations_find(&table, 0x1010);

    cr_assert_eq(last->generation, 100000);
    cr_assert_not(last->live);
    cr_assert_eq(last->freed.time_ns, later.time_ns);
}

Test(pool_cache, a_late_free_spares_a_newer_allocation)
{
    add(0x1000, 0x100);
    add(0x1000, 0x100);
    cr_assert_not(pool_cache_free(&pool_cache, 0x1000, 1, &later));
    pool_cache_empty(&pool_cache, &table);

    cr_assert_eq(allocations_find_live(&table, 0x1000)->generation, 2);
}

static uint64_t generation_of(const struct allocation *allocation)
{
    return allocation ? allocation->generation : 0;
}

static bool is_vacant(uint64_t base, uint64_t size)
{
    return !ranges_first_overlap(direct.live_ranges, base, base + size);
}

/* Looks are now frequent and now so rare that the pool_cache overflows. */
Test(pool_cache, the_live_allocations_agree_under_churn)
{
    const uint64_t places = 3 * (uint64_t)POOL_CACHE_SIZE;
    int live_count = 0;

    for (uint64_t turn = 1; turn <= 300000; turn++) {
        uint64_t dice = hash_mix(hash_mix(1, turn), turn);
        uint64_t base = 1 + (dice >> 8) % places;
        uint64_t size = 1 + (dice >> 40) % 4;

        if (is_vacant(base, size))
            add(base, size);
        else
            release(base);
        if (turn % (turn < 20000 ? 2000 : 70000) != 0)
            continue;
        pool_cache_empty(&pool_cache, &table);
        for (uint64_t address = 0; address < places + 8; address++) {
            uint64_t expected = generation_of(allocations_find_live(&direct, address));

            live_count += expected != 0;
            if (generation_of(allocations_find_live(&table, address)) != expected)
                cr_assert_fail("turn %lu, address %lu", turn, address);
        }
    }
    cr_assert_gt(live_count, 10000);
}
