#include "shim/hooks/libraries/skip_backoff.h"

#include <sys/param.h>

#include "shim/report/counters.h"
#include "shim/report/knobs.h"
#include "util/inlining.h"

enum {
    /* A new call takes one from the credit. The first is enough for a large model's step, and each
     * back-off in a row doubles the next, so that a longer loop is found in the end. */
    FIRST_CREDIT = 4096,
    MOST_CREDIT = SKIP_LONGEST_LOOP,
    /* So looking for repeats in vain takes about a thousandth of a program's time. */
    BACKOFF_PER_CREDIT = 64,
};

READ_MOSTLY atomic_uint skip_backoff_changes;

/* These only steer. A race loses a count, so they need no locked instruction. */
static atomic_int credit = FIRST_CREDIT;
static atomic_int granted = FIRST_CREDIT;
static atomic_int calls_left;
static atomic_int has_overdrawn; /* since the last back-off */

static int get(const atomic_int *value)
{
    return atomic_load_explicit(value, memory_order_relaxed);
}

static void set(atomic_int *value, int to)
{
    atomic_store_explicit(value, to, memory_order_relaxed);
}

/* Returns false if another thread has done it. */
static bool switch_to(bool is_on)
{
    unsigned phase = skip_backoff_phase();

    return phase % 2 != is_on &&
           atomic_compare_exchange_strong(&skip_backoff_changes, &phase, phase + 1);
}

RARE_PATH static void begin(void)
{
    set(&calls_left, BACKOFF_PER_CREDIT * get(&granted));
    switch_to(true);
}

RARE_PATH static void end(void)
{
    int next = MIN(2 * get(&granted), MOST_CREDIT);

    set(&credit, next);
    set(&has_overdrawn, false);
    if (switch_to(false))
        set(&granted, next);
}

bool skip_backoff_relocates(void)
{
    return knobs.relocate == RELOCATE_ON ||
           (knobs.relocate == RELOCATE_AUTO && get(&has_overdrawn));
}

void skip_backoff_note_loss(int cost)
{
    int left = get(&credit) - cost;

    set(&credit, left);
    if (left <= -get(&granted))
        begin();
    else if (left <= 0)
        set(&has_overdrawn, true);
}

void skip_backoff_note_gain(void)
{
    int before = get(&credit);

    if (before < MOST_CREDIT)
        set(&credit, before + 1);
    else if (get(&granted) != FIRST_CREDIT)
        set(&granted, FIRST_CREDIT);
}

FAST_PATH void skip_backoff_note_passed(void)
{
    counters_add_library_call(LIBRARY_NO_REPEAT);
    set(&calls_left, get(&calls_left) - 1);
    if (UNLIKELY(get(&calls_left) <= 0))
        end();
}
