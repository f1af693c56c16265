/* A context's settings. A change outdates every graph and launch configuration, but some programs
 * set the same value at every step. The driver is asked, since a launch can raise a limit too. */
#include "shim/hooks/calls.h"
#include "shim/state/driver.h"

CUresult on_cuCtxSetLimit(struct api *api, PFN_cuCtxSetLimit_v3010 real, CUlimit limit,
                          size_t value)
{
    size_t in_force;

    /* Even with the same value, the driver may wait for the GPU. */
    if (driver.cuCtxGetLimit && driver.cuCtxGetLimit(&in_force, limit) == CUDA_SUCCESS &&
        in_force == value)
        flush_with_frees(&api->cause, ALL_STREAMS);
    else
        calls_begin_reset(api);
    return real(limit, value);
}

CUresult on_cuCtxSetCacheConfig(struct api *api, PFN_cuCtxSetCacheConfig_v3020 real,
                                CUfunc_cache config)
{
    CUfunc_cache in_force;

    if (!driver.cuCtxGetCacheConfig || driver.cuCtxGetCacheConfig(&in_force) != CUDA_SUCCESS ||
        in_force != config)
        calls_begin_reset(api);
    return real(config);
}
