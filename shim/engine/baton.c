#include "shim/engine/baton.h"

#include "shim/engine/driver.h"
#include "shim/engine/spin.h"

/* A second try costs nothing. The alternative is held work that cannot be sent, or a thread that
 * has lost its context. */
enum {
    TRIES = 2
};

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
    baton.knows_own = false;
    for (int tries = 0; tries < TRIES && !baton.knows_own; tries++)
        baton.knows_own = driver.cuCtxGetCurrent(&baton.own) == CUDA_SUCCESS;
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

bool baton_is_taken(void)
{
    return baton.taken;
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

    for (int tries = 0; tries < TRIES && baton.bound != context; tries++) {
        result = driver.cuCtxSetCurrent(context);
        if (result == CUDA_SUCCESS)
            baton.bound = context;
    }
    return result;
}
