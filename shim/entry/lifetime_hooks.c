/* The end of contexts, modules and libraries.
 *
 * Our graphs go first, while what they refer to still exists. The driver may then wait for the GPU,
 * so its call is made without the baton, but with the gate still closed. */
#include "shim/engine/driver.h"
#include "shim/engine/flush.h"
#include "shim/engine/forget.h"
#include "shim/engine/gate.h"
#include "shim/engine/kernels.h"
#include "shim/engine/staging.h"
#include "shim/entry/calls.h"
#include "shim/watch/heap.h"

enum {
    MAX_DEVICES = 256
};

/* The retains that we have seen. Any that we have not can only add to them. */
static atomic_int primary_retains[MAX_DEVICES];

static CUresult finish(CUresult result)
{
    /* The tracker may have looked a handle up again in the meantime. */
    kernels_forget_handles();
    gate_open(REASON_THREADS);
    return result;
}

CUresult on_cuModuleUnload(struct api *api, PFN_cuModuleUnload_v2000 real, CUmodule hmod)
{
    flush_and_pause(&api->cause);
    forget_module(hmod);
    baton_put();
    return finish(real(hmod));
}

CUresult on_cuLibraryUnload(struct api *api, PFN_cuLibraryUnload_v12000 real, CUlibrary library)
{
    flush_and_pause(&api->cause);
    forget_library(library);
    baton_put();
    return finish(real(library));
}

static void begin_context_end(struct api *api)
{
    flush_and_pause(&api->cause);
    forget_everything("a context ended");
    baton_put();
}

static CUresult finish_context_end(CUresult result, CUcontext ended)
{
    if (result == CUDA_SUCCESS && ended) {
        forget_context(ended);
        staging_forget_context(ended);
        heap_note_context_end(ended);
    }
    return finish(result);
}

CUresult on_cuCtxDestroy_v2(struct api *api, PFN_cuCtxDestroy_v4000 real, CUcontext ctx)
{
    begin_context_end(api);
    return finish_context_end(real(ctx), ctx);
}

static bool primary_is_active(CUdevice device)
{
    unsigned flags;
    int active = 0;

    return driver.cuDevicePrimaryCtxGetState(device, &flags, &active) == CUDA_SUCCESS && active;
}

static CUcontext primary_context(CUdevice device)
{
    CUcontext context = NULL;

    if (!primary_is_active(device) ||
        driver.cuDevicePrimaryCtxRetain(&context, device) != CUDA_SUCCESS)
        return NULL;
    driver.cuDevicePrimaryCtxRelease(device);
    return context;
}

CUresult on_cuDevicePrimaryCtxRetain(struct api *api, PFN_cuDevicePrimaryCtxRetain_v7000 real,
                                     CUcontext *pctx, CUdevice_v1 dev)
{
    CUresult result = real(pctx, dev);

    (void)api;
    if (result == CUDA_SUCCESS && dev < MAX_DEVICES)
        primary_retains[dev]++;
    return result;
}

CUresult on_cuDevicePrimaryCtxReset_v2(struct api *api, PFN_cuDevicePrimaryCtxReset_v11000 real,
                                       CUdevice_v1 dev)
{
    begin_context_end(api);

    CUcontext context = primary_context(dev);

    return finish_context_end(real(dev), context);
}

static bool leaves_a_retain(CUdevice device)
{
    int retains = device >= 0 && device < MAX_DEVICES ? primary_retains[device] : 0;

    while (retains > 0 &&
           !atomic_compare_exchange_weak(&primary_retains[device], &retains, retains - 1))
        continue;
    return retains > 1;
}

CUresult on_cuDevicePrimaryCtxRelease_v2(struct api *api, PFN_cuDevicePrimaryCtxRelease_v11000 real,
                                         CUdevice_v1 dev)
{
    if (leaves_a_retain(dev))
        return real(dev);
    begin_context_end(api);

    CUcontext context = primary_context(dev);
    CUresult result = real(dev);

    return finish_context_end(result, primary_is_active(dev) ? NULL : context);
}
