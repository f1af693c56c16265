/* Notices when batches do not repeat, and rests from looking for repeats, each time for longer.
 *
 * A rest begins with loose graphs, whose nodes are patched to whatever kernels come: that still
 * costs less than launching them. Where even those are not used again, it goes on one by one. */
#pragma once

#include "shim/engine/op.h"
#include "tracker/strategy.h"

/* With the baton: whether a batch that could have been a graph had been seen before. */
void rests_note_batch(const struct batch *batch, bool is_familiar);

/* With the queue lock: whether the next operation falls in a rest, and if so how to send it.
 * WAY_GRAPHS then means loose ones. */
bool rests_take(enum way *way);
