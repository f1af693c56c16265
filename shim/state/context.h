/* Brackets the driver calls that cgshim makes for held work, which may need another context than
 * the calling thread's. Brackets do not nest. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

/* Within the bracket, a call that reaches a wrapper comes from inside the driver, from a tool
 * hooked in it, or from a signal handler. */
extern _Thread_local bool context_is_borrowed;

void context_borrow(void);

/* Makes `context` current until the bracket ends. */
CUresult context_bind(CUcontext context);

/* Gives the thread its own context back. */
void context_restore(void);

/* For a worker, which has none of its own. */
void context_leave_bound(void);
