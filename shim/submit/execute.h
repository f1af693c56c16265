/* Takes batches from a queue and gives them to the driver, as graphs or one by one. */
#pragma once

#include "shim/submit/queue.h"

/* Returns once the fence is reached, sending the work itself if nobody else is. With `may_wait`, it
 * may give the GPU a moment to fall idle, in order to build a graph. The thread holds no lock of a
 * queue. */
void execute_until(struct fence fence, bool may_wait);

/* The same for the worker, but it returns false at once if somebody else is sending. */
bool execute_as_worker(struct fence fence);

/* Whether this thread is waiting in execute_until(). Only a signal handler can find it so. */
bool execute_is_waiting(void);

/* Accounts for launches that were sent one by one, or forwarded. */
void execute_count_direct(uint32_t launches, enum reason reason);
