/* Takes batches from a queue and sends them, on whichever thread needs that first. */
#pragma once

#include "shim/submit/queue.h"

/* Returns once the fence is reached, sending the work itself if nobody else is. With `may_wait`, it
 * may give the GPU a moment to fall idle, in order to build a graph. The thread holds no lock of a
 * queue. */
void execute_until(struct fence fence, bool may_wait);

/* The same for a thread that has only run too far ahead, which no build has to give way to. */
void execute_to_make_room(struct fence fence);

/* The same for the worker, but it returns false at once if somebody else is sending. */
bool execute_as_worker(struct fence fence);

/* Whether this thread is waiting for a fence. Only a signal handler can find it so. */
bool execute_is_waiting(void);
