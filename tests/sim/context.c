/* Primary and created contexts. */
#include "tests/sim/context.h"

#include "tests/sim/capture.h"
#include "tests/sim/device.h"
#include "tests/sim/heap.h"
#include "tests/sim/module.h"

enum {
    MAX_DEPTH = 32
};

static CUcontext primaries[MAX_DEVICES];
static _Thread_local CUcontext stack[MAX_DEPTH];
static _Thread_local size_t depth;

static CUcontext top(void)
{
    return depth ? stack[depth - 1] : NULL;
}

/* NULL stands for the caller's context. */
static CUresult resolve(CUcontext *context)
{
    REQUIRE(!*context || object_is(*context, CONTEXT), CUDA_ERROR_INVALID_CONTEXT);
    if (!*context)
        *context = top();
    REQUIRE(*context, CUDA_ERROR_INVALID_CONTEXT);
    return (*context)->active ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult context_current(CUcontext *context)
{
    *context = NULL;
    TRY(resolve(context));
    return (*context)->fault;
}

static CUcontext create(CUdevice device)
{
    CUcontext context = object_create(CONTEXT, sizeof *context, NULL);
    context->device = device;
    context->active = true;
    return context;
}

static void deactivate(CUcontext context)
{
    queue_drain(context);
    for (CUstream stream; (stream = object_of(context, STREAM));)
        stream_destroy(stream);
    for (CUevent event; (event = object_of(context, EVENT));)
        sim_cuEventDestroy_v2(event);
    for (CUmodule module; (module = object_of(context, MODULE));)
        module_destroy(module);
    heap_release_all(context);
    context->active = false;
    context->fault = CUDA_SUCCESS;
    context->legacy = NULL;
}

CUresult sim_cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    REQUIRE_DEVICE(device);
    if (!primaries[device])
        primaries[device] = create(device);
    *context = primaries[device];
    (*context)->active = true;
    (*context)->retains++;
    return CUDA_SUCCESS;
}

CUresult sim_cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    REQUIRE_DEVICE(device);
    REQUIRE(primaries[device] && primaries[device]->retains, CUDA_ERROR_INVALID_CONTEXT);
    if (--primaries[device]->retains == 0)
        deactivate(primaries[device]);
    return CUDA_SUCCESS;
}

CUresult sim_cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    REQUIRE_DEVICE(device);
    if (primaries[device])
        deactivate(primaries[device]);
    return CUDA_SUCCESS;
}

CUresult sim_cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    REQUIRE_DEVICE(device);
    *flags = 0;
    *active = primaries[device] && primaries[device]->active;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device)
{
    REQUIRE_DEVICE(device);
    REQUIRE(flags <= CU_CTX_FLAGS_MASK, CUDA_ERROR_INVALID_VALUE);
    *context = create(device);
    return sim_cuCtxPushCurrent_v2(*context);
}

CUresult sim_cuCtxCreate_v3(CUcontext *context, CUexecAffinityParam *affinities, int count,
                            unsigned flags, CUdevice device)
{
    REQUIRE(!affinities || !count, CUDA_ERROR_NOT_SUPPORTED);
    return sim_cuCtxCreate_v2(context, flags, device);
}

CUresult sim_cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *options, unsigned flags,
                            CUdevice device)
{
    REQUIRE(!options || (!options->numExecAffinityParams && !options->cigParams),
            CUDA_ERROR_NOT_SUPPORTED);
    return sim_cuCtxCreate_v2(context, flags, device);
}

CUresult sim_cuCtxDestroy_v2(CUcontext context)
{
    REQUIRE(object_is(context, CONTEXT) && context != primaries[context->device],
            CUDA_ERROR_INVALID_CONTEXT);
    deactivate(context);
    if (top() == context)
        depth--;
    object_destroy(&context->object);
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxAttach(CUcontext *context, unsigned flags)
{
    REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE);
    TRY(context_current(context));
    (*context)->attachments++;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxDetach(CUcontext context)
{
    REQUIRE(context && context == top(), CUDA_ERROR_INVALID_CONTEXT);
    if (context->attachments == 0)
        return sim_cuCtxDestroy_v2(context);
    context->attachments--;
    return CUDA_SUCCESS;
}

CUresult sim_cuGreenCtxCreate(CUgreenCtx *green, CUdevResourceDesc resources, CUdevice device,
                              unsigned flags)
{
    (void)resources, (void)flags;
    REQUIRE_DEVICE(device);
    CUcontext context = create(device);
    context->is_green = true;
    *green = (CUgreenCtx)context;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxFromGreenCtx(CUcontext *context, CUgreenCtx green)
{
    REQUIRE(object_is(green, CONTEXT), CUDA_ERROR_INVALID_CONTEXT);
    *context = (CUcontext)green;
    return CUDA_SUCCESS;
}

static void pop(void)
{
    stack[--depth]->user = 0;
}

CUresult sim_cuCtxGetCurrent(CUcontext *context)
{
    *context = top();
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxSetCurrent(CUcontext context)
{
    REQUIRE(!context || object_is(context, CONTEXT), CUDA_ERROR_INVALID_CONTEXT);
    if (depth)
        pop();
    return context ? sim_cuCtxPushCurrent_v2(context) : CUDA_SUCCESS;
}

CUresult sim_cuCtxPushCurrent_v2(CUcontext context)
{
    REQUIRE(object_is(context, CONTEXT), CUDA_ERROR_INVALID_CONTEXT);
    REQUIRE(depth < MAX_DEPTH, CUDA_ERROR_OUT_OF_MEMORY);
    if (context->is_green) {
        REQUIRE(!context->user || context->user == caller.id, CUDA_ERROR_CONTEXT_ALREADY_IN_USE);
        context->user = caller.id;
    }
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxPopCurrent_v2(CUcontext *context)
{
    REQUIRE(depth, CUDA_ERROR_INVALID_CONTEXT);
    if (context)
        *context = top();
    pop();
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxGetDevice_v2(CUdevice *device, CUcontext context)
{
    TRY(resolve(&context));
    *device = context->device;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxGetDevice(CUdevice *device)
{
    return sim_cuCtxGetDevice_v2(device, NULL);
}

CUresult sim_cuCtxGetLimit(size_t *value, CUlimit limit)
{
    CUcontext context;
    TRY(context_current(&context));
    REQUIRE(value && limit < CU_LIMIT_MAX, CUDA_ERROR_INVALID_VALUE);
    *value = context->limits[limit];
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxSetLimit(CUlimit limit, size_t value)
{
    CUcontext context;
    TRY(context_current(&context));
    REQUIRE(limit < CU_LIMIT_SHMEM_SIZE, CUDA_ERROR_INVALID_VALUE);
    context->limits[limit] = value;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxGetCacheConfig(CUfunc_cache *config)
{
    CUcontext context;
    TRY(context_current(&context));
    REQUIRE(config, CUDA_ERROR_INVALID_VALUE);
    *config = context->cache_config;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxSetCacheConfig(CUfunc_cache config)
{
    CUcontext context;
    TRY(context_current(&context));
    REQUIRE(config <= CU_FUNC_CACHE_PREFER_EQUAL, CUDA_ERROR_INVALID_VALUE);
    context->cache_config = config;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxSynchronize_v2(CUcontext context)
{
    TRY(resolve(&context));
    TRY(capture_forbid_in(context));
    queue_drain(context);
    return context->fault;
}

CUresult sim_cuCtxSynchronize(void)
{
    return sim_cuCtxSynchronize_v2(NULL);
}
