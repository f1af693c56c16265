#include "shim/policy/backoff.h"

#include "shim/policy/samples.h"
#include "shim/queue/queue.h"
#include "shim/submit/submit_lock.h"
#include "shim/submit/worker.h"

enum {
    WINDOW = 4096,
    LONGEST_REST = 64 * WINDOW,
    /* One good window may only have caught a brief run of repeats. */
    GOOD_WINDOWS_TO_START_OVER = 4,
    /* With one node built in vain for so many operations, the cache costs more than it saves. */
    OPS_PER_WASTED_NODE = 32,
};

struct window {
    uint32_t ops;
    uint32_t familiar_ops;
    uint32_t replayed_ops;
    uint32_t wasted_nodes;
    uint32_t late_ops; /* the program was already further on when they had been sent */
    uint32_t batches;
};

static struct window windows[2]; /* the second is for generic batches */

/* Set by the engine and counted down by the callers. A lost update only changes a rest's length. */
static struct {
    _Alignas(CACHE_LINE) _Atomic uint32_t left;
    _Atomic enum submit_mode way;
} rest;

bool backoff_take(enum submit_mode *way)
{
    uint32_t left = atomic_load_explicit(&rest.left, memory_order_relaxed);

    if (left == 0)
        return false;
    atomic_store_explicit(&rest.left, left - 1, memory_order_relaxed);
    *way = atomic_load_explicit(&rest.way, memory_order_relaxed);
    return true;
}

/* A program that outruns the driver would only come to wait for the worker instead. */
static enum submit_mode one_by_one(const struct window *window)
{
    return worker_submits && window->late_ops < window->ops / 2 ? SUBMIT_THREAD : SUBMIT_FORWARD;
}

static bool repeats_enough(const struct window *window)
{
    bool churns = window->wasted_nodes >= window->ops / OPS_PER_WASTED_NODE &&
                  window->replayed_ops < window->ops / 2;

    return window->familiar_ops >= window->ops / 8 && !churns;
}

static void judge(const struct window *window, bool is_generic)
{
    static uint32_t length;
    static uint32_t good_windows;

    if (is_generic) {
        if (window->familiar_ops < window->ops / 2)
            rest.way = one_by_one(window);
    } else if (repeats_enough(window)) {
        if (++good_windows == GOOD_WINDOWS_TO_START_OVER)
            length = 0;
    } else {
        good_windows = 0;
        if (length < LONGEST_REST)
            length = length ? 2 * length : 2 * WINDOW;
        rest.way = window->ops >= SURE_TO_PAY * window->batches ? SUBMIT_GRAPHS : SUBMIT_FORWARD;
        rest.left = length;
    }
}

void backoff_note_waste(uint32_t nodes)
{
    windows[0].wasted_nodes += nodes;
}

void backoff_note_batch(const struct batch *batch, bool is_familiar, bool was_replayed)
{
    struct window *window = &windows[batch->is_generic];
    bool is_late = atomic_load_explicit(&queue.posted, memory_order_relaxed) > batch->end ||
                   submit_lock_waiters > 0;

    window->ops += batch->count;
    window->familiar_ops += is_familiar ? batch->count : 0;
    window->replayed_ops += was_replayed ? batch->count : 0;
    window->late_ops += is_late ? batch->count : 0;
    window->batches++;
    if (window->ops < WINDOW)
        return;
    judge(window, batch->is_generic);
    *window = (struct window){0};
}
