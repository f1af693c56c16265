#include "shim/policy/samples.h"

#include <stddef.h>

enum {
    /* A lap ends at a sync if it can, so that all laps of a loop are alike. */
    SHORTEST_LAP = 128,
    LONGEST_LAP = 1024,
    /* Below this, launching is a quarter of the time or more, and the driver's code stays warm. */
    LAUNCH_BOUND_BELOW_NS = 16000,
    LAPS_BEFORE_FIRST_TRIAL = 48,
};

void laps_start(struct laps *laps, uint64_t (*clock_ns)(void), bool has_thread)
{
    *laps = (struct laps){
        .clock_ns = clock_ns,
        .has_thread = has_thread,
        .way = SUBMIT_GRAPHS,
        .began_ns = clock_ns(),
        .trial.until_next = LAPS_BEFORE_FIRST_TRIAL,
    };
}

static void begin_lap(struct laps *laps)
{
    unsigned open_ways = SUBMIT_BIT(SUBMIT_FORWARD) | SUBMIT_BIT(SUBMIT_OWN_GRAPHS) |
                         (laps->has_thread ? SUBMIT_BIT(SUBMIT_THREAD) : 0);
    bool has_tiny_batches = laps->ops < SURE_TO_PAY * laps->runs;
    uint64_t now = laps->clock_ns();
    uint64_t ns_per_op = (now - laps->began_ns) / laps->ops;

    if (laps->sample)
        *laps->sample = trial_clamp(ns_per_op);
    laps->sample = NULL;
    /* The thread is no safe guess: it may need a core that the program's own threads use. */
    if (trial_is_yet_to_begin(&laps->trial))
        laps->trial.best = ns_per_op < LAUNCH_BOUND_BELOW_NS ? SUBMIT_OWN_GRAPHS : SUBMIT_FORWARD;
    laps->way =
        has_tiny_batches ? trial_visit(&laps->trial, open_ways, &laps->sample) : SUBMIT_GRAPHS;
    laps->began_ns = now;
    laps->ops = 0;
    laps->runs = 0;
}

enum submit_mode laps_next(struct laps *laps)
{
    if (laps->ops >= (laps->is_after_sync ? SHORTEST_LAP : LONGEST_LAP))
        begin_lap(laps);
    laps->ops++;
    laps->runs += !laps->is_in_run;
    laps->is_in_run = true;
    laps->is_after_sync = false;
    return laps->way;
}
