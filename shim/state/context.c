#include "shim/state/context.h"

#include "shim/state/driver.h"

/* A second try costs nothing. The alternative is held work that cannot be sent, or a thread that
 * has lost its context. */
enum {
    TRIES = 2
};

_Thread_local bool context_is_borrowed;

static _Thread_local struct {
    bool knows_own;
    CUcontext own;
    CUcontext bound;
} thread;

void context_borrow(void)
{
    context_is_borrowed = true;
    thread.own = NULL;
    thread.knows_own = false;
    for (int tries = 0; tries < TRIES && !thread.knows_own; tries++)
        thread.knows_own = driver.cuCtxGetCurrent(&thread.own) == CUDA_SUCCESS;
    thread.bound = thread.own;
}

CUresult context_bind(CUcontext context)
{
    CUresult result = CUDA_SUCCESS;

    for (int tries = 0; tries < TRIES && thread.bound != context; tries++) {
        result = driver.cuCtxSetCurrent(context);
        if (result == CUDA_SUCCESS)
            thread.bound = context;
    }
    return result;
}

void context_restore(void)
{
    if (thread.knows_own)
        context_bind(thread.own);
    context_leave_bound();
}

void context_leave_bound(void)
{
    context_is_borrowed = false;
}
