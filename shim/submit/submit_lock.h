/* The right to run the engine: to send held work and to touch the graph cache. One thread has it at
 * a time, the worker or a caller. */
#pragma once

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>

/* If so, a call that reaches a wrapper comes from inside the driver, or from a tool hooked in it.
 */
extern _Thread_local bool submit_lock_in_hand;

/* How many callers are waiting for the holder. */
extern atomic_uint submit_lock_waiters;

bool submit_lock_try_take(void);
void submit_lock_take(void);
bool submit_lock_is_taken(void);

/* Also gives the thread its own context back. */
void submit_lock_put(void);

/* For the worker, which has no context of its own. */
void submit_lock_put_bound(void);

/* Makes `context` current until the baton is put down. */
CUresult submit_lock_bind(CUcontext context);
