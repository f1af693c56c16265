/* The right to run the engine: to send held work and to touch the graph cache. One thread has it at
 * a time, the submitter or a caller. */
#pragma once

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>

/* If so, a call that reaches a wrapper comes from inside the driver, or from a tool hooked in it.
 */
extern _Thread_local bool baton_in_hand;

/* How many callers are waiting for the holder. */
extern atomic_uint baton_waiters;

bool baton_try_take(void);
void baton_take(void);
bool baton_is_taken(void);

/* Also gives the thread its own context back. */
void baton_put(void);

/* For the submitter, which has no context of its own. */
void baton_put_bound(void);

/* Makes `context` current until the baton is put down. */
CUresult baton_bind(CUcontext context);
