/* Finds the loops in the history: sequences of kernels that have run twice in a row. Any of them
 * may be the program's step, or a stack of identical layers inside it. */
#pragma once

#include "tracker/steps/history.h"

enum {
    LOOPS_MAX = 48,
    LOOPS_MAX_PERIOD = HISTORY_LAUNCHES / 4
};

/* The shortest run of kernels that occurs in a loop only where its body begins. */
struct opening {
    uint64_t hash;
    uint64_t body_hash; /* of the whole body that it opens */
    const struct kernel *kernel;
    uint32_t length;  /* 0 unless the loop may be followed as a step */
    uint32_t spacing; /* where kernels alone cannot tell, the least distance from the last one */
    bool follows_wait;
    bool had_waits; /* anywhere in the body */
    bool needs_wait;
};

struct launch_range {
    uint64_t start;
    uint64_t end;
};

struct loop {
    uint32_t period;         /* 0 in an unused slot */
    uint64_t content;        /* a hash of the body that is the same wherever the body is cut */
    struct launch_range run; /* its latest unbroken run */
    uint64_t launches;       /* in its runs since this was last reset */
    uint64_t since;          /* where its first run began */
    bool is_epoch;           /* it has been taken for several steps */
    bool pinned;             /* it keeps its slot */

    /* The rest is for a loop that has been taken for the step. */
    struct opening opening;
    uint64_t steps;
    uint64_t step_launches;
    uint64_t followed_until;
    bool announced;
};

struct loops {
    struct loop all[LOOPS_MAX];
    uint32_t count;
    const struct kernel *sequence[2 * LOOPS_MAX_PERIOD]; /* scratch */
    uint32_t matches[2 * LOOPS_MAX_PERIOD];
};

/* Call after each launch. It takes logarithmic time, amortised. */
void loops_update(struct loops *loops, const struct launch_history *history);

/* The rest look at a loop's latest run, and need two periods of it to be in the history. */
static inline bool loop_is_in_history(const struct loop *loop, const struct launch_history *history)
{
    return loop->run.end >= history->oldest + 2 * (uint64_t)loop->period;
}

/* The loop that repeats launches, pointers and all, through much of `outer`; or NULL. */
struct loop *loops_find_inner(struct loops *loops, const struct launch_history *history,
                              const struct loop *outer);

void loop_find_opening(struct loop *loop, struct loops *loops,
                       const struct launch_history *history);
