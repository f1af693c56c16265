#include "shim/submit/submit_lock.h"

#include "shim/state/driver.h"
#include "util/spin.h"

/* A second try costs nothing. The alternative is held work that cannot be sent, or a thread that
 * has lost its context. */
enum {
    TRIES = 2
};

_Thread_local bool submit_lock_in_hand;
_Alignas(CACHE_LINE) atomic_uint submit_lock_waiters;

static struct {
    _Alignas(CACHE_LINE) atomic_bool taken;
    bool knows_own;
    CUcontext own;
    CUcontext bound;
} baton;

bool submit_lock_try_take(void)
{
    if (!spin_try_lock(&baton.taken))
        return false;
    submit_lock_in_hand = true;
    baton.own = NULL;
    baton.knows_own = false;
    for (int tries = 0; tries < TRIES && !baton.knows_own; tries++)
        baton.knows_own = driver.cuCtxGetCurrent(&baton.own) == CUDA_SUCCESS;
    baton.bound = baton.own;
    return true;
}

void submit_lock_take(void)
{
    submit_lock_waiters++;
    for (unsigned attempts = 0; !submit_lock_try_take();)
        spin_back_off(&attempts);
    submit_lock_waiters--;
}

bool submit_lock_is_taken(void)
{
    return baton.taken;
}

void submit_lock_put(void)
{
    if (baton.knows_own)
        submit_lock_bind(baton.own);
    submit_lock_put_bound();
}

void submit_lock_put_bound(void)
{
    submit_lock_in_hand = false;
    spin_unlock(&baton.taken);
}

CUresult submit_lock_bind(CUcontext context)
{
    CUresult result = CUDA_SUCCESS;

    for (int tries = 0; tries < TRIES && baton.bound != context; tries++) {
        result = driver.cuCtxSetCurrent(context);
        if (result == CUDA_SUCCESS)
            baton.bound = context;
    }
    return result;
}
