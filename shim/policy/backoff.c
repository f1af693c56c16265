#include "shim/policy/backoff.h"

#include "shim/policy/samples.h"
#include "util/inlining.h"

enum {
    WINDOW = 4096,
    LONGEST_BACKOFF = 64 * WINDOW,
    /* One good window may only have caught a brief run of repeats. */
    GOOD_WINDOWS_TO_START_OVER = 4,
    /* With one node built in vain for so many operations, the cache costs more than it saves. */
    OPS_PER_WASTED_NODE = 32,
};

bool backoff_take(struct backoff *backoff, enum submit_mode *mode)
{
    uint32_t left = atomic_load_explicit(&backoff->left, memory_order_relaxed);

    if (LIKELY(left == 0))
        return false;
    atomic_store_explicit(&backoff->left, left - 1, memory_order_relaxed);
    *mode = atomic_load_explicit(&backoff->mode, memory_order_relaxed);
    return true;
}

static bool repeats_enough(const struct backoff_window *window)
{
    bool churns = window->wasted_nodes >= window->ops / OPS_PER_WASTED_NODE &&
                  window->replayed_ops < window->ops / 2;

    return window->familiar_ops >= window->ops / 8 && !churns;
}

static void judge_generic(struct backoff *backoff, const struct backoff_window *window)
{
    /* A program that outruns the driver would only come to wait for the worker instead. */
    bool worker_helps = backoff->has_worker && window->late_ops < window->ops / 2;

    if (window->familiar_ops < window->ops / 2)
        backoff->mode = worker_helps ? SUBMIT_DIRECT : SUBMIT_FORWARD;
}

SLOW_PATH static void judge(struct backoff *backoff, const struct backoff_window *window)
{
    if (repeats_enough(window)) {
        if (++backoff->good_windows == GOOD_WINDOWS_TO_START_OVER)
            backoff->length = 0;
        return;
    }
    backoff->good_windows = 0;
    if (backoff->length < LONGEST_BACKOFF)
        backoff->length = backoff->length ? 2 * backoff->length : 2 * WINDOW;
    backoff->mode =
        window->ops >= SURE_TO_PAY * window->batches ? SUBMIT_GENERIC_GRAPHS : SUBMIT_FORWARD;
    backoff->left = backoff->length;
}

void backoff_note_batch(struct backoff *backoff, const struct batch_record *record)
{
    struct backoff_window *window = &backoff->windows[record->is_generic];

    backoff->windows[0].wasted_nodes += record->wasted_nodes;
    window->ops += record->ops;
    window->familiar_ops += record->is_familiar ? record->ops : 0;
    window->replayed_ops += record->was_replayed ? record->ops : 0;
    window->late_ops += record->is_late ? record->ops : 0;
    window->batches++;
    if (window->ops < WINDOW)
        return;
    (record->is_generic ? judge_generic : judge)(backoff, window);
    *window = (struct backoff_window){0};
}
