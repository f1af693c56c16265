#include "shim/engine/baton.h"

#include "shim/engine/driver.h"
#include "shim/engine/spin.h"

_Thread_local bool baton_in_hand;
_Alignas(CACHE_LINE) atomic_uint baton_waiters;

static struct {
    _Alignas(CACHE_LINE) atomic_bool taken;
    bool knows_own;
    CUcontext own;
    CUcontext bound;
} baton;

bool baton_try_take(void)
{
    if (!spin_try_lock(&baton.taken))
        return false;
    baton_in_hand = true;
    baton.own = NULL;
    baton.knows_own = driver.cuCtxGetCurrent(&baton.own) == CUDA_SUCCESS ||
                      driver.cuCtxGetCurrent(&baton.own) == CUDA_SUCCESS;
    baton.bound = baton.own;
    return true;
}

void baton_take(void)
{
    baton_waiters++;
    for (unsigned attempts = 0; !baton_try_take();)
        spin_back_off(&attempts);
    baton_waiters--;
}

void baton_put(void)
{
    if (baton.knows_own)
        baton_bind(baton.own);
    baton_put_bound();
}

void baton_put_bound(void)
{
    baton_in_hand = false;
    spin_unlock(&baton.taken);
}

CUresult baton_bind(CUcontext context)
{
    CUresult result = CUDA_SUCCESS;

    /* A second try costs nothing, and the alternative is held work that cannot be sent. */
    for (int tries = 0; tries < 2 && baton.bound != context; tries++) {
        result = driver.cuCtxSetCurrent(context);
        if (result == CUDA_SUCCESS)
            baton.bound = context;
    }
    return result;
}
