/* Notices when batches do not repeat enough to pay for their graphs, and backs off from looking for
 * repeats, each time for longer.
 *
 * A back-off begins with generic graphs, whose nodes are patched to whatever kernels come: that
 * still costs less than launching them. Where even those are not used again, it goes one by one. */
#pragma once

#include <stdbool.h>

#include "shim/report/counters.h"
#include "util/spin.h"

/* What became of a batch that was meant for a graph. */
struct batch_record {
    uint32_t ops;
    uint32_t wasted_nodes; /* of graphs that were evicted for it before they had paid */
    bool is_generic;
    bool is_familiar; /* it had been seen before */
    bool was_replayed;
    bool is_late; /* the program was already further on when it had been sent */
};

struct backoff_window {
    uint32_t ops;
    uint32_t familiar_ops;
    uint32_t replayed_ops;
    uint32_t wasted_nodes;
    uint32_t late_ops;
    uint32_t batches;
};

/* All zero at first, but for `has_worker`. */
struct backoff {
    /* Set by the sender and counted down by the holders, all relaxed. A lost update only changes
     * the length of a back-off. */
    _Alignas(CACHE_LINE) _Atomic uint32_t left;
    _Atomic enum submit_mode mode;

    _Alignas(CACHE_LINE) struct backoff_window windows[2]; /* the second is for generic batches */
    uint32_t length;
    uint32_t good_windows;
    bool has_worker;
};

/* For whoever sends. */
void backoff_note_batch(struct backoff *backoff, const struct batch_record *record);

static inline bool backoff_is_on(const struct backoff *backoff)
{
    return atomic_load_explicit(&backoff->left, memory_order_relaxed) > 0;
}

/* For whoever holds: whether the next operation falls in a back-off, and if so how to send it. */
bool backoff_take(struct backoff *backoff, enum submit_mode *mode);
