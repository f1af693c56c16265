#include <criterion/criterion.h>

#include "shim/policy/backoff.h"

#define NO_BACKOFF SUBMIT_MODES

static struct backoff backoff = {.has_worker = true};

/* Sends such batches until the answer changes, or for long, and returns the answer. */
static enum submit_mode after(struct batch_record record)
{
    enum submit_mode before = NO_BACKOFF;
    enum submit_mode mode = NO_BACKOFF;

    backoff_take(&backoff, &before);
    for (int i = 0; i < 100000 && (mode == before || i == 0); i++) {
        backoff_note_batch(&backoff, &record);
        if (!backoff_take(&backoff, &mode))
            mode = NO_BACKOFF;
    }
    return mode;
}

Test(backoff, does_not_begin_while_batches_repeat)
{
    cr_assert_eq(after((struct batch_record){20, .is_familiar = true, .was_replayed = true}),
                 NO_BACKOFF);
}

Test(backoff, goes_from_generic_graphs_to_the_worker_if_those_do_not_repeat_either)
{
    cr_assert_eq(after((struct batch_record){.ops = 20}), SUBMIT_GENERIC_GRAPHS);
    cr_assert_eq(after((struct batch_record){20, .is_generic = true}), SUBMIT_DIRECT);
}

Test(backoff, forwards_for_a_program_that_outruns_the_worker)
{
    after((struct batch_record){.ops = 20});
    cr_assert_eq(after((struct batch_record){20, .is_generic = true, .is_late = true}),
                 SUBMIT_FORWARD);
}

Test(backoff, forwards_tiny_batches_that_never_repeat)
{
    cr_assert_eq(after((struct batch_record){.ops = 1}), SUBMIT_FORWARD);
}

Test(backoff, begins_when_graphs_are_evicted_before_they_pay)
{
    cr_assert_eq(after((struct batch_record){20, .wasted_nodes = 20, .is_familiar = true}),
                 SUBMIT_GENERIC_GRAPHS);
}

Test(backoff, ends_by_itself)
{
    after((struct batch_record){.ops = 20});
    cr_assert_eq(after((struct batch_record){20, .is_generic = true, .is_familiar = true}),
                 NO_BACKOFF);
}
