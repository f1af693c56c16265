#include "shim/policy/samples.h"

#include <stddef.h>

#include "util/inlining.h"

enum {
    /* A window ends at a sync if it can, so that all windows of a loop are alike. */
    SHORTEST_WINDOW = 128,
    LONGEST_WINDOW = 1024,
    /* Below this, launching is a quarter of the time or more, and the driver's code stays warm. */
    LAUNCH_BOUND_BELOW_NS = 16000,
    WINDOWS_BEFORE_FIRST_TRIAL = 48,
};

void samples_start(struct samples *samples, uint64_t (*clock_ns)(void))
{
    *samples = (struct samples){
        .clock_ns = clock_ns,
        .mode = SUBMIT_GRAPHS,
        /* Tiny batches are at their slowest until this window has shown them to be tiny. */
        .most_ops = SHORTEST_WINDOW,
        .began_ns = clock_ns(),
        .autotune.until_next = WINDOWS_BEFORE_FIRST_TRIAL,
    };
}

static void begin_window(struct samples *samples)
{
    unsigned open_modes = MODE_BIT(SUBMIT_FORWARD) | MODE_BIT(SUBMIT_CALLER_GRAPHS);
    bool has_tiny_batches = samples->ops < SURE_TO_PAY * samples->runs;
    uint64_t now = samples->clock_ns();
    uint64_t ns_per_op = (now - samples->began_ns) / samples->ops;

    if (samples->sample)
        *samples->sample = autotune_clamp(ns_per_op);
    samples->sample = NULL;
    if (autotune_is_yet_to_begin(&samples->autotune))
        samples->autotune.best =
            ns_per_op < LAUNCH_BOUND_BELOW_NS ? SUBMIT_CALLER_GRAPHS : SUBMIT_FORWARD;
    samples->mode = has_tiny_batches
                        ? autotune_visit(&samples->autotune, open_modes, &samples->sample)
                        : SUBMIT_GRAPHS;
    samples->began_ns = now;
    samples->ops = 0;
    samples->most_ops = LONGEST_WINDOW;
    samples->runs = 0;
}

enum submit_mode samples_next(struct samples *samples)
{
    if (UNLIKELY(samples->ops >= (samples->is_after_sync ? SHORTEST_WINDOW : samples->most_ops)))
        begin_window(samples);
    samples->ops++;
    samples->runs += !samples->is_in_run;
    samples->is_in_run = true;
    samples->is_after_sync = false;
    return samples->mode;
}
