#include <criterion/criterion.h>

#include "shim/queue/ring.h"

static struct ring ring;
static const struct op *ops[BATCH_MAX_OPS];
static struct batch batch = {.ops = ops};
static const struct config first, second;

static void add(const struct config *config, uint32_t data_size, unsigned char filling)
{
    cr_assert(ring_has_room(&ring));

    struct op *op = ring_reserve(&ring, OP_KERNEL, 0, data_size);

    op->kernel.config = config;
    memset(op->data, filling, data_size);
    ring_commit(&ring, op);
}

static void send_one_batch(void)
{
    ring_read_batch(&ring, &batch);
    ring_release(&ring, &batch);
}

Test(ring, gives_batches_back_as_they_were_closed)
{
    add(&first, 8, 1);
    add(&second, 0, 0);
    ring_close_batch(&ring);
    add(&first, 8, 2);
    cr_assert_lt(ring.ready, ring_head(&ring));
    ring_close_batch(&ring);

    send_one_batch();
    cr_assert(batch.count == 2 && batch.launches == 2 && ops[1]->kernel.config == &second);
    cr_assert_not(ring_is_empty(&ring));
    send_one_batch();
    cr_assert(batch.count == 1 && ops[0]->data[7] == 2 && ring_is_empty(&ring));
}

Test(ring, posts_only_whole_batches)
{
    add(&first, 8, 1);
    ring_close_batch(&ring);
    add(&first, 8, 1);
    cr_assert_eq(ring_posted(&ring), 0);
    ring_post(&ring);
    send_one_batch();
    cr_assert_eq(ring_posted(&ring), ring_tail(&ring));
}

Test(ring, lags_by_the_operations_that_are_unsent)
{
    for (int i = 0; i < 10; i++) {
        add(&first, 8, 1);
        if (i == 3 || i == 9)
            ring_close_batch(&ring);
    }
    cr_assert(ring_lags(&ring, 10, 9) && !ring_lags(&ring, 10, 10));
    send_one_batch();
    cr_assert(ring_lags(&ring, 10, 5) && !ring_lags(&ring, 10, 6));
    cr_assert_not(ring_lags(&ring, 4, 0));
}

Test(ring, claims_lines_a_few_at_a_time_and_catches_up_after_a_large_operation)
{
    for (int i = 0; i < 100; i++)
        add(&first, 8, 1);

    uint64_t lead = ring.claimed - ring_head(&ring);
    uint64_t before = ring.claimed;

    add(&first, 4096, 1);
    cr_assert_gt(ring.claimed, ring_head(&ring));
    cr_assert_lt(ring.claimed - before, 4096);
    for (int i = 0; i < 20; i++)
        add(&first, 8, 1);
    cr_assert_eq(ring.claimed - ring_head(&ring), lead);
}

Test(ring, restarts_at_its_first_byte_but_only_when_empty)
{
    add(&first, 8, 1);
    ring_close_batch(&ring);
    ring_restart_if_empty(&ring);
    send_one_batch();
    cr_assert(ops[0]->data[0] == 1 && ring_is_empty(&ring));

    uint64_t fence = ring_head(&ring);

    ring_restart_if_empty(&ring);
    cr_assert(ring_is_empty(&ring) && ring_tail(&ring) >= fence);
    add(&second, 8, 2);
    ring_close_batch(&ring);
    send_one_batch();
    cr_assert(batch.count == 1 && (const void *)ops[0] == ring.bytes && ops[0]->data[0] == 2);
}

Test(ring, overwrites_nothing_when_full_and_wraps_round)
{
    uint32_t added = 0;

    for (uint32_t sent = 0; ring_head(&ring) < 5 * (uint64_t)RING_SIZE; sent++) {
        for (; ring_has_room(&ring); added++) {
            add(&first, 1 + added * 7919 % KERNEL_MAX_ARGS_SIZE, (unsigned char)added);
            ring_close_batch(&ring);
        }
        ring_read_batch(&ring, &batch);
        cr_assert_eq(ops[0]->data_size, 1 + sent * 7919 % KERNEL_MAX_ARGS_SIZE);
        cr_assert(ops[0]->data[0] == (unsigned char)sent &&
                  ops[0]->data[ops[0]->data_size - 1] == (unsigned char)sent);
        ring_release(&ring, &batch);
    }
}

Test(ring, forgets_an_abandoned_reservation)
{
    ring_reserve(&ring, OP_UPLOAD, 0, 4096);
    cr_assert(ring_is_empty(&ring));
    add(&first, 8, 1);
    ring_close_batch(&ring);
    send_one_batch();
    cr_assert(batch.count == 1 && ops[0]->kind == OP_KERNEL);
}

static bool is_config(const struct op *launch, const void *wanted)
{
    return launch->kernel.config == wanted;
}

Test(ring, holds_a_kernel_until_its_batch_is_released)
{
    add(&first, 8, 1);
    ring_close_batch(&ring);
    add(&second, 8, 1);
    ring_read_batch(&ring, &batch);
    cr_assert(ring_holds(&ring, is_config, &first));
    ring_release(&ring, &batch);
    cr_assert(!ring_holds(&ring, is_config, &first) && ring_holds(&ring, is_config, &second));
}

Test(ring, can_close_only_the_front_of_the_open_batch)
{
    for (unsigned char i = 0; i < 5; i++)
        add(&first, 8, i);
    ring_close_front(&ring, 3);
    ring_read_open(&ring, ops);
    cr_assert(ring_open_count(&ring) == 2 && ops[0]->data[0] == 3);
    cr_assert(ring_lags(&ring, ring.ready_count, 2) && !ring_lags(&ring, ring.ready_count, 3));
    send_one_batch();
    cr_assert(batch.count == 3 && !ring_lags(&ring, ring.ready_count, 0));
    ring_close_batch(&ring);
    send_one_batch();
    cr_assert(batch.count == 2 && ring_is_empty(&ring));
}
