#include <criterion/criterion.h>

#include "shim/engine/baton.h"
#include "shim/engine/queue.h"
#include "shim/engine/rests.h"
#include "shim/engine/submitter.h"

/* What rests.c reads of the engine: here, an idle one with a thread. */
struct queue queue;
atomic_uint baton_waiters;
bool submitter_submits = true;

static void send_batches(uint32_t length, bool is_loose, bool is_familiar)
{
    static struct batch batch;

    batch.count = length;
    batch.is_loose = is_loose;
    for (uint32_t sent = 0; sent < 5000; sent += length)
        rests_note_batch(&batch, is_familiar, is_familiar);
}

/* WAY_COUNT outside a rest. */
static enum way resting_way(void)
{
    enum way way;

    return rests_take(&way) ? way : WAY_COUNT;
}

Test(rests, do_not_begin_while_batches_repeat)
{
    send_batches(20, false, true);
    cr_assert_eq(resting_way(), WAY_COUNT);
}

Test(rests, go_from_loose_graphs_to_the_thread_if_those_do_not_repeat_either)
{
    send_batches(20, false, false);
    cr_assert_eq(resting_way(), WAY_GRAPHS);
    send_batches(20, true, false);
    cr_assert_eq(resting_way(), WAY_THREAD);
}

Test(rests, forward_tiny_batches_that_never_repeat)
{
    send_batches(3, false, false);
    cr_assert_eq(resting_way(), WAY_FORWARD);
}
