#include <criterion/criterion.h>

#include "shim/submit/worker.h"

enum {
    HOLDS = 64
};

static struct queue queue;

static int count_stamps(enum worker_state state, bool has_worker, bool is_brief)
{
    int stamps = 0;

    queue.worker_state = state;
    queue.policy.has_worker = has_worker;
    queue.policy.plan.is_brief = is_brief;
    for (int i = 0; i < HOLDS; i++) {
        queue.last_hold_stamp = 0;
        queue.ring.head_count++;
        worker_note_hold(&queue, false);
        stamps += queue.last_hold_stamp != 0;
    }
    return stamps;
}

Test(worker, can_date_every_hold_of_a_lasting_interval)
{
    cr_assert_eq(count_stamps(WORKER_DOZING, true, false), HOLDS);
}

Test(worker, spares_a_brief_interval_most_time_stamps_but_only_if_it_naps)
{
    int stamps = count_stamps(WORKER_DOZING, true, true);

    cr_assert(stamps > 0 && stamps < HOLDS / 2);
    cr_assert_eq(count_stamps(WORKER_DOZING, false, true), HOLDS);
}

Test(worker, needs_no_time_stamp_while_it_polls)
{
    cr_assert_eq(count_stamps(WORKER_POLLING, true, false), 0);
}

Test(worker, is_woken_by_the_first_hold_after_a_sleep_and_by_no_other)
{
    cr_assert(worker_note_hold(&queue, false));
    cr_assert_neq(queue.last_hold_stamp, 0);
    cr_assert_not(worker_note_hold(&queue, false));
}
