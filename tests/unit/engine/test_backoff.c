#include <criterion/criterion.h>

#include "shim/policy/backoff.h"
#include "shim/queue/queue.h"
#include "shim/submit/submit_lock.h"
#include "shim/submit/worker.h"

/* What rests.c reads of the engine: here, an idle one with a thread. */
struct queue queue;
atomic_uint submit_lock_waiters;
bool worker_submits = true;

static void send_batches(uint32_t length, bool is_generic, bool is_familiar)
{
    static struct batch batch;

    batch.count = length;
    batch.is_generic = is_generic;
    for (uint32_t sent = 0; sent < 5000; sent += length)
        backoff_note_batch(&batch, is_familiar, is_familiar);
}

/* SUBMIT_COUNT outside a rest. */
static enum submit_mode resting_way(void)
{
    enum submit_mode way;

    return backoff_take(&way) ? way : SUBMIT_COUNT;
}

Test(rests, do_not_begin_while_batches_repeat)
{
    send_batches(20, false, true);
    cr_assert_eq(resting_way(), SUBMIT_COUNT);
}

Test(rests, go_from_loose_graphs_to_the_thread_if_those_do_not_repeat_either)
{
    send_batches(20, false, false);
    cr_assert_eq(resting_way(), SUBMIT_GRAPHS);
    send_batches(20, true, false);
    cr_assert_eq(resting_way(), SUBMIT_THREAD);
}

Test(rests, forward_tiny_batches_that_never_repeat)
{
    send_batches(3, false, false);
    cr_assert_eq(resting_way(), SUBMIT_FORWARD);
}
