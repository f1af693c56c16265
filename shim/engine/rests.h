/* Notices when batches do not repeat enough to pay for their graphs, and rests from looking for
 * repeats, each time for longer.
 *
 * A rest begins with loose graphs, whose nodes are patched to whatever kernels come: that still
 * costs less than launching them. Where even those are not used again, it goes on one by one. */
#pragma once

#include "shim/engine/op.h"
#include "tracker/trial.h"

/* With the baton: whether a batch that could have been a graph had been seen before, and was one.
 */
void rests_note_batch(const struct batch *batch, bool is_familiar, bool was_replayed);

/* With the baton. A graph of that size has been evicted before it paid for its building. */
void rests_note_waste(uint32_t nodes);

/* With the queue lock: whether the next operation falls in a rest, and if so how to send it.
 * WAY_GRAPHS then means loose ones. */
bool rests_take(enum way *way);
