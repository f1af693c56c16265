/* Chooses how to send each stretch of operations between two syncs.
 *
 * Where a stretch is over soon, no way always wins, so the ways go on trial. Any other stretch runs
 * as graphs. */
#pragma once

#include "shim/policy/autotune.h"
#include "shim/policy/batcher.h"

enum {
    SHORT_STRETCH = 64,
    STRETCH_SLOTS = 256,
};

struct plan {
    enum submit_mode way;
    bool is_short;        /* every way is open to it */
    bool is_brief;        /* it is over in the time of a few naps of the worker */
    bool is_prompt;       /* it is over soon enough for a few wake-ups to show */
    uint64_t outgrown_at; /* a stretch that gets this far is not what it seemed */
    struct cut_plan cuts;
};

struct stretch {
    uint64_t key;
    uint64_t last_visit;
    uint32_t last_length;   /* 0 before the first visit */
    uint32_t likely_length; /* the last, or else a guess */
    uint32_t expected;      /* the last length that occurred twice running */
    uint8_t surprises;      /* a score of how often its length was not the expected one */
    bool is_irregular;
    bool is_short;
    bool is_brief;
    bool is_prompt;
    bool is_dense; /* its launches come faster than a GPU can run them */
    struct trial trial;
};

struct strategy {
    uint64_t (*clock_ns)(void);
    bool has_thread;
    uint32_t min_graph_length;

    uint64_t visits;
    uint64_t previous; /* sums up the stretch before this one */
    uint64_t first_op;
    uint64_t began_ns;
    uint32_t *sample; /* where this stretch's time goes, if it is on trial */
    struct stretch *current;
    struct stretch stretches[STRETCH_SLOTS];
};

/* At the first operation after a sync. */
struct plan strategy_begin(struct strategy *strategy, uint64_t first_op);

/* At the sync that ends it. */
void strategy_end(struct strategy *strategy, uint64_t length);
