/* Gives one batch to the driver, as graphs where it can and one by one where it cannot. */
#pragma once

#include "shim/submit/queue.h"

/* With the submit lock, and the context borrowed. With `may_wait`, it may give the GPU a moment to
 * fall idle, in order to build a graph. */
void replay_batch(struct queue *queue, const struct batch *batch, bool may_wait);

/* Accounts for launches that were sent one by one, or forwarded. */
void replay_count_direct(uint32_t launches, enum reason reason);
