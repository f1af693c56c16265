/* Chooses how to send work that flushes cut into tiny batches, as an event or a free after every
 * launch does.
 *
 * A graph of a node or two may or may not beat a plain launch, and such a program may seldom sync.
 * So its operations are counted off in windows, and the modes go on trial for the time per
 * operation.
 */
#pragma once

#include "shim/policy/autotune.h"

/* From this mean length of its batches on, a graph wins by far. */
enum {
    SURE_TO_PAY = 4
};

struct samples {
    uint64_t (*clock_ns)(void);

    enum submit_mode mode;
    uint32_t ops; /* in this window */
    uint32_t most_ops;
    uint32_t runs; /* of operations with no flush between them */
    bool is_in_run;
    bool is_after_sync;
    uint32_t *sample; /* where this window's cost goes, if it is on trial */
    uint64_t began_ns;
    struct autotune autotune;
};

void samples_start(struct samples *samples, uint64_t (*clock_ns)(void));

/* The mode for the next operation. It is SUBMIT_GRAPHS unless the batches are tiny, and then never:
 * whoever flushes sends them, so the worker need not look out for any. */
enum submit_mode samples_next(struct samples *samples);

static inline void samples_note_flush(struct samples *samples)
{
    samples->is_in_run = false;
}

static inline void samples_note_sync(struct samples *samples)
{
    samples->is_after_sync = true;
}
