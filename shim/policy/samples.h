/* Chooses how to send work that flushes cut into tiny batches, as an event or a free after every
 * launch does.
 *
 * A graph of a node or two may or may not beat a plain launch, and such a program may seldom sync.
 * So its operations are counted off in laps, and the ways go on trial for the time per operation.
 */
#pragma once

#include "shim/policy/autotune.h"

/* From this mean length of its batches on, a graph wins by far. */
enum {
    SURE_TO_PAY = 4
};

struct laps {
    uint64_t (*clock_ns)(void);
    bool has_thread;

    enum submit_mode way;
    uint32_t ops;  /* in this lap */
    uint32_t runs; /* of operations with no flush between them */
    bool is_in_run;
    bool is_after_sync;
    uint32_t *sample; /* where this lap's cost goes, if it is on trial */
    uint64_t began_ns;
    struct trial trial;
};

void laps_start(struct laps *laps, uint64_t (*clock_ns)(void), bool has_thread);

/* The way for the next operation. It is SUBMIT_GRAPHS unless the batches are tiny, and then never:
 * whoever flushes sends them, so the worker need not look out for any. */
enum submit_mode laps_next(struct laps *laps);

static inline void laps_note_flush(struct laps *laps)
{
    laps->is_in_run = false;
}

static inline void laps_note_sync(struct laps *laps)
{
    laps->is_after_sync = true;
}
