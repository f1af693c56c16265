#include <criterion/criterion.h>
#include <pthread.h>
#include <stdlib.h>

#include "shim/hooks/libraries/budget.h"
#include "shim/hooks/libraries/call_cache.h"
#include "shim/hooks/libraries/skip_backoff.h"

enum {
    WORDS = 4,
    STEP = 10,
    RECORDING_BYTES = 1024,
    LARGE_STEP = 1024, /* it needs more than the budget, but less than twice as much */
};

static void set_budget(void)
{
    knobs.library_mb = 1;
}

TestSuite(call_cache, .init = set_budget);

/* The keys of two calls differ only in their last word, and a shorter key is a prefix of both. */
static struct known_call *find_with_length(uint64_t call, size_t words)
{
    struct call_key key = {.count = words, .words = {[WORDS - 1] = call}};
    enum library_outcome why_not;

    return call_cache_find(&key, &why_not);
}

static struct known_call *find(uint64_t call)
{
    return find_with_length(call, WORDS);
}

static bool store(struct known_call *known, size_t size)
{
    return call_cache_store(known, (struct recording){calloc(1, size), size});
}

/* Returns how many of the calls had a recording already. */
static unsigned run_step(uint64_t first, unsigned length)
{
    unsigned recorded = 0;

    for (uint64_t call = first; call < first + length; call++) {
        struct known_call *known = find(call);

        if (!known)
            continue;
        cr_assert_eq(known->key[WORDS - 1], call);
        if (known->recording.size > 0)
            recorded++;
        else
            store(known, RECORDING_BYTES);
    }
    return recorded;
}

/* Returns the count of the last of several steps. */
static unsigned settle(uint64_t first, unsigned length)
{
    for (int i = 0; i < 10; i++)
        run_step(first, length);
    return run_step(first, length);
}

Test(call_cache, keeps_a_call_from_its_second_time)
{
    cr_assert_null(find(1));

    struct known_call *known = find(1);

    cr_assert_not_null(known);
    cr_assert_eq(find(1), known);
}

Test(call_cache, finds_the_right_call_whichever_came_before)
{
    cr_assert_eq(settle(0, STEP), STEP);
    for (uint64_t before = 0; before < STEP; before++) {
        for (uint64_t call = 0; call < STEP; call++) {
            cr_assert_eq(run_step(before, 1), 1);
            cr_assert_eq(run_step(call, 1), 1);
        }
    }
}

Test(call_cache, does_not_take_a_prefix_for_the_call_that_is_due)
{
    cr_assert_eq(settle(0, STEP), STEP);
    cr_assert_not_null(find(0));
    cr_assert_null(find_with_length(1, WORDS - 1));
}

Test(call_cache, forgets_the_call_that_is_due_after_a_back_off)
{
    cr_assert_eq(settle(0, STEP), STEP);
    cr_assert_not_null(find(0));
    while (!skip_backoff_is_on())
        skip_backoff_note_loss(1);
    while (skip_backoff_is_on())
        skip_backoff_note_passed();
    cr_assert_null(find(1));
    cr_assert_eq(run_step(0, STEP), 0);
}

Test(call_cache, keeps_a_part_of_a_step_that_is_too_large)
{
    size_t kept_bytes = (size_t)settle(0, LARGE_STEP) * RECORDING_BYTES;

    cr_assert_leq(kept_bytes, budget_for_calls());
    cr_assert_gt(kept_bytes, budget_for_calls() / 2);
}

Test(call_cache, gives_up_an_old_step_for_a_new_one)
{
    settle(0, LARGE_STEP);
    cr_assert_gt((size_t)settle(LARGE_STEP, LARGE_STEP) * RECORDING_BYTES, budget_for_calls() / 2);
}

Test(call_cache, leaves_no_old_recording_when_the_new_one_has_no_room)
{
    cr_assert_eq(settle(0, 1), 1);

    struct known_call *known = find(0);

    cr_assert_not(store(known, budget_for_calls()));
    cr_assert_eq(known->recording.size, 0);
    cr_assert(store(known, budget_for_calls() / 2));
}

static void *fill_cache(void *recorded)
{
    *(unsigned *)recorded = settle(0, LARGE_STEP);
    return NULL;
}

static unsigned fill_cache_in_thread(void)
{
    unsigned recorded;
    pthread_t thread;

    cr_assert_eq(pthread_create(&thread, NULL, fill_cache, &recorded), 0);
    cr_assert_eq(pthread_join(thread, NULL), 0);
    return recorded;
}

Test(call_cache, a_thread_that_ends_gives_back_its_share)
{
    unsigned first = fill_cache_in_thread();

    cr_assert_gt(first, 0);
    cr_assert_eq(fill_cache_in_thread(), first);
}
