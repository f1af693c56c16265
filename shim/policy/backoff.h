/* Notices when batches do not repeat enough to pay for their graphs, and rests from looking for
 * repeats, each time for longer.
 *
 * A rest begins with generic graphs, whose nodes are patched to whatever kernels come: that still
 * costs less than launching them. Where even those are not used again, it goes on one by one. */
#pragma once

#include "shim/policy/autotune.h"
#include "shim/queue/op.h"

/* With the baton: whether a batch that could have been a graph had been seen before, and was one.
 */
void backoff_note_batch(const struct batch *batch, bool is_familiar, bool was_replayed);

/* With the baton. A graph of that size has been evicted before it paid for its building. */
void backoff_note_waste(uint32_t nodes);

/* With the queue lock: whether the next operation falls in a rest, and if so how to send it.
 * SUBMIT_GRAPHS then means generic ones. */
bool backoff_take(enum submit_mode *way);
