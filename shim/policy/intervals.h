/* Chooses how to send each interval of operations between two syncs.
 *
 * Where an interval is over soon, no mode always wins, so the modes go on trial. Any other interval
 * runs as graphs. */
#pragma once

#include "shim/policy/autotune.h"
#include "shim/policy/batcher.h"

enum {
    SHORT_INTERVAL = 64,
    INTERVAL_SLOTS = 256,
};

struct plan {
    enum submit_mode mode;
    bool is_new;          /* nothing says that it will come again */
    bool is_short;        /* forwarding is open to it */
    bool is_brief;        /* it is over in the time of a few naps of the worker */
    bool is_prompt;       /* it is over soon enough for a few wake-ups to show */
    uint64_t outgrown_at; /* an interval that gets this far is not what it seemed */
    struct cut_plan cuts;
};

/* How much longer than its launching a dense interval takes in all. */
enum lag {
    LAG_SLIGHT,
    LAG_DOUBLE,
    LAG_FOURFOLD,
};

struct interval {
    uint64_t key;
    uint64_t last_visit;
    uint32_t last_length;   /* 0 before the first visit */
    uint32_t likely_length; /* the last, or else a guess */
    uint32_t expected;      /* the last length that occurred twice running */
    uint32_t launch_op_ns;  /* its time up to the sync, for each operation; 0 until it is timed */
    uint32_t whole_op_ns;   /* the same up to the next interval */
    uint8_t surprises;      /* a score of how often its length was not the expected one */
    bool is_seen_once;
    bool is_irregular;
    bool is_short;
    bool is_brief;
    bool is_prompt;
    bool is_dense; /* its launches come faster than a GPU can run them */
    bool has_forks;
    enum lag lag;
    struct autotune autotune;
};

struct intervals {
    uint64_t (*clock_ns)(void);
    bool has_worker;
    uint32_t min_graph_length;

    uint64_t visits;
    uint64_t previous; /* sums up the interval before this one */
    uint64_t first_op;
    uint64_t began_ns;
    bool was_dense;   /* the interval that has just ended */
    uint32_t *sample; /* where this interval's time goes, if it is on trial */
    struct interval *current;
    struct interval slots[INTERVAL_SLOTS];
};

/* At the first operation after a sync. */
struct plan intervals_begin(struct intervals *intervals, uint64_t first_op);

/* At the sync that ends it. */
void intervals_end(struct intervals *intervals, uint64_t length);

static inline void intervals_note_fork(struct intervals *intervals)
{
    if (intervals->current)
        intervals->current->has_forks = true;
}
