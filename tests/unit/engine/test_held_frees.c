#include <criterion/criterion.h>

#include "shim/queue/held_frees.h"

enum {
    LIMIT = 1 << 20
};

static struct held_frees frees;
static struct ring ring;

static bool add(CUdeviceptr address, uint64_t size, uint8_t slot, bool outlasts_waits)
{
    return held_frees_add(&frees, &(struct held_free){size, NULL, address, slot, outlasts_waits},
                          LIMIT);
}

static CUdeviceptr take(uint64_t size, uint8_t slot, uintptr_t pool)
{
    struct held_free wanted = {.size = size, .slot = slot, .pool = (CUmemoryPool)pool};

    return held_frees_take(&frees, &wanted) ? wanted.address : 0;
}

Test(held_frees, serve_only_their_own_size_stream_and_pool_and_only_once)
{
    add(0x1000, 64, 1, false);
    cr_assert(!take(63, 1, 0) && !take(65, 1, 0) && !take(64, 0, 0) && !take(64, 1, 1));
    cr_assert_eq(take(64, 1, 0), 0x1000);
    cr_assert(!take(64, 1, 0) && held_frees_are_empty(&frees));
}

Test(held_frees, give_the_same_addresses_whatever_the_order_of_the_frees)
{
    for (CUdeviceptr i = 0; i < 7; i++)
        add(1 + i * 3 % 7, 64, 0, false);
    for (CUdeviceptr i = 1; i <= 7; i++)
        cr_assert_eq(take(64, 0, 0), i);
}

Test(held_frees, are_bounded_in_bytes_and_in_number)
{
    cr_assert(add(1, LIMIT, 0, false) && !add(2, 1, 0, false) && take(LIMIT, 0, 0));
    for (CUdeviceptr i = 1; i <= MOST_HELD_FREES; i++)
        cr_assert(add(i, 1, 0, false));
    cr_assert_not(add(0, 1, 0, false));
}

Test(held_frees, may_grow_a_pool_that_shrinks_by_only_so_much)
{
    int misses = 0;

    add(0x1000, LIMIT / 2, 0, true);
    for (int i = 0; i < 1000; i++)
        cr_assert_not(held_frees_note_miss(&frees, LIMIT), "that pool grows only once");
    add(0x2000, LIMIT / 4, 0, false);
    while (!held_frees_note_miss(&frees, UINT64_C(1) << 30))
        cr_assert_lt(++misses, 1000);
    cr_assert_gt(misses, 10, "a miss counts only what the frees could have served");
    held_frees_release(&frees, &ring, false);
    add(0x2000, LIMIT / 4, 0, false);
    cr_assert_not(held_frees_note_miss(&frees, LIMIT));
}

static void expect_batch(unsigned slot, CUdeviceptr address)
{
    const struct op *op;
    struct batch batch = {.ops = &op};

    ring_read_batch(&ring, &batch);
    cr_assert(op->kind == OP_FREES && op->slot == slot && op->data_size == sizeof address);
    cr_assert_arr_eq(op->data, &address, sizeof address);
    ring_release(&ring, &batch);
}

Test(held_frees, are_released_on_their_own_streams_and_at_a_wait_only_if_the_pool_would)
{
    add(0x1000, 64, 2, false);
    add(0x2000, 64, 0, true);
    add(0x3000, 64, 0, false);
    held_frees_release(&frees, &ring, true);
    expect_batch(0, 0x3000);
    expect_batch(2, 0x1000);
    cr_assert(ring_is_empty(&ring) && held_frees_are_on(&frees, 0) && frees.bytes == 64);
    held_frees_release(&frees, &ring, false);
    expect_batch(0, 0x2000);
    cr_assert(held_frees_are_empty(&frees));
}

Test(held_frees, that_were_kept_past_a_sync_have_their_pool_trimmed)
{
    const struct op *op;

    add(0x1000, 64, 0, false);
    cr_assert(held_frees_keep_if_small(&frees));
    held_frees_release(&frees, &ring, false);
    ring_read_batch(&ring, &(struct batch){.ops = &op});
    cr_assert(op->frees.trims);
    cr_assert(held_frees_add(&frees, &(struct held_free){.size = 64 << 20}, UINT64_MAX));
    cr_assert_not(held_frees_keep_if_small(&frees));
}
