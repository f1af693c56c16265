/* The end of contexts, modules and libraries.
 *
 * Our graphs go first, while what they refer to still exists. The driver may then wait for the GPU,
 * so its call is made outside the pause, but still within its bypass. */
#include <pthread.h>

#include "shim/hooks/attachments.h"
#include "shim/hooks/calls.h"
#include "shim/hooks/captures.h"
#include "shim/realign/staging.h"
#include "shim/state/bypass.h"
#include "shim/state/driver.h"
#include "shim/state/kernels.h"
#include "shim/state/registry.h"
#include "shim/submit/flush.h"
#include "shim/submit/invalidate.h"

enum {
    MAX_DEVICES = 256
};

/* A retain may bring a primary context back under the same handle, so it must wait until we have
 * forgotten the old one. The driver has to make it wait for nearly as long. */
static struct primary {
    pthread_mutex_t lock; /* recursive, since a tool's callback may retain */
    int retains;          /* those that we have seen; any others can only add to them */
} primaries[MAX_DEVICES] = {[0 ... MAX_DEVICES - 1].lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};

static _Thread_local unsigned primary_depth;

static CUresult finish(CUresult result)
{
    /* The tracker may have looked a handle up again in the meantime. */
    kernels_forget_handles();
    recording_note_change(NULL);
    bypass_end(REASON_THREADS);
    return result;
}

CUresult on_cuModuleUnload(struct api *api, PFN_cuModuleUnload_v2000 real, CUmodule hmod)
{
    if (!process_allows_teardown_hook())
        return real(hmod);
    flush_and_pause(&api->cause, NULL, NULL);
    invalidate_module(hmod);
    flush_resume_but_bypass();
    return finish(real(hmod));
}

CUresult on_cuLibraryUnload(struct api *api, PFN_cuLibraryUnload_v12000 real, CUlibrary library)
{
    if (!process_allows_teardown_hook())
        return real(library);
    flush_and_pause(&api->cause, NULL, NULL);
    invalidate_library(library);
    flush_resume_but_bypass();
    return finish(real(library));
}

static void begin_context_end(struct api *api)
{
    flush_and_pause(&api->cause, NULL, NULL);
    invalidate_everything("a context ended");
    flush_resume_but_bypass();
}

CUresult on_cuCtxDestroy_v2(struct api *api, PFN_cuCtxDestroy_v4000 real, CUcontext ctx)
{
    if (!ctx || !process_allows_teardown_hook())
        return real(ctx);
    begin_context_end(api);

    /* Now, since another thread may be given the handle as soon as the driver has freed it. */
    bool had_streams = invalidate_context(ctx);
    uint64_t generation = registry_generation();
    uint64_t captures = captures_begun();

    staging_forget_context(ctx);
    attachments_forget(ctx);

    CUresult result = real(ctx);

    if (result == CUDA_SUCCESS) {
        registry_note_context_end(ctx, generation);
        captures_note_context_end(ctx, captures);
    } else if (had_streams) {
        bypass_for_good("the program failed to destroy a context that is in use");
    }
    return finish(result);
}

CUresult on_cuCtxAttach(struct api *api, PFN_cuCtxAttach_v2000 real, CUcontext *pctx,
                        unsigned int flags)
{
    CUresult result = real(pctx, flags);

    (void)api;
    if (result == CUDA_SUCCESS)
        attachments_add(*pctx);
    return result;
}

/* Only the last one destroys the context. */
CUresult on_cuCtxDetach(struct api *api, PFN_cuCtxDetach_v2000 real, CUcontext ctx)
{
    if (!attachments_remove(ctx))
        return on_cuCtxDestroy_v2(api, real, ctx);

    CUresult result = real(ctx);

    if (result != CUDA_SUCCESS)
        attachments_add(ctx);
    return result;
}

/* A green context may be current to one thread only, and any thread may have to send held work. */
CUresult on_cuGreenCtxCreate(struct api *api, PFN_cuGreenCtxCreate_v12040 real, CUgreenCtx *phCtx,
                             CUdevResourceDesc desc, CUdevice dev, unsigned int flags)
{
    bypass_for_good("the program uses green contexts");
    flush(&api->cause, ALL_STREAMS);
    return real(phCtx, desc, dev, flags);
}

static struct primary *lock_primary(CUdevice device)
{
    struct primary *primary = &primaries[(unsigned)device % MAX_DEVICES];

    if (primary_depth++ == 0)
        locks_note_taking(LOCK_PRIMARY);
    pthread_mutex_lock(&primary->lock);
    return primary;
}

static CUresult unlock_primary(struct primary *primary, CUresult result)
{
    pthread_mutex_unlock(&primary->lock);
    if (--primary_depth == 0)
        locks_note_released(LOCK_PRIMARY);
    return result;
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

/* `call` resets the context, or may be its last release. */
static CUresult end_primary(struct api *api, CUresult (*call)(CUdevice), CUdevice device,
                            bool is_sure_to_end)
{
    if (!process_allows_teardown_hook())
        return call(device);
    begin_context_end(api);

    CUcontext context = primary_context(device);
    uint64_t captures = captures_begun();
    CUresult result = call(device);

    if (result == CUDA_SUCCESS && context && (is_sure_to_end || !primary_is_active(device))) {
        invalidate_context(context);
        captures_note_context_end(context, captures);
        staging_forget_context(context);
        attachments_forget(context);
        registry_note_context_end(context, registry_generation());
    }
    return finish(result);
}

CUresult on_cuDevicePrimaryCtxRetain(struct api *api, PFN_cuDevicePrimaryCtxRetain_v7000 real,
                                     CUcontext *pctx, CUdevice_v1 dev)
{
    struct primary *primary = lock_primary(dev);
    CUresult result = real(pctx, dev);

    (void)api;
    primary->retains += result == CUDA_SUCCESS;
    return unlock_primary(primary, result);
}

CUresult on_cuDevicePrimaryCtxReset_v2(struct api *api, PFN_cuDevicePrimaryCtxReset_v11000 real,
                                       CUdevice_v1 dev)
{
    struct primary *primary = lock_primary(dev);

    return unlock_primary(primary, end_primary(api, real, dev, true));
}

CUresult on_cuDevicePrimaryCtxRelease_v2(struct api *api, PFN_cuDevicePrimaryCtxRelease_v11000 real,
                                         CUdevice_v1 dev)
{
    struct primary *primary = lock_primary(dev);
    CUresult result = primary->retains > 1 ? real(dev) : end_primary(api, real, dev, false);

    primary->retains -= result == CUDA_SUCCESS && primary->retains > 0;
    return unlock_primary(primary, result);
}
