/* The launches of kernels, of host functions, and of the program's own graphs. */
#include "shim/diagnose/audit.h"
#include "shim/hooks/calls.h"
#include "shim/hooks/forward.h"
#include "shim/hooks/launch_path.h"
#include "shim/hooks/libraries/recording.h"
#include "shim/hooks/runtime.h"
#include "shim/submit/enqueue.h"
#include "shim/submit/events.h"
#include "shim/submit/per_thread.h"

static inline CUresult submit(struct api *api, struct launch *launch)
{
    /* Relaxed: the wrapper has just acquired it on this thread. */
    launch->real = atomic_load_explicit(&api->real, memory_order_relaxed);
    launch->cause = &api->cause;
    launch->stream = api_stream(api, launch->stream);

    CUresult result = runtime_claims(launch) ? launch->forward(launch) : launch_path_enter(launch);

    if (recording_thread && result == CUDA_SUCCESS)
        recording_add_launch(launch);
    return result;
}

CUresult on_cuLaunchKernel(struct api *api, PFN_cuLaunchKernel_v4000 real, CUfunction f,
                           unsigned int gridDimX, unsigned int gridDimY, unsigned int gridDimZ,
                           unsigned int blockDimX, unsigned int blockDimY, unsigned int blockDimZ,
                           unsigned int sharedMemBytes, CUstream hStream, void **kernelParams,
                           void **extra)
{
    (void)real;
    return submit(api, &(struct launch){
                           .handle = f,
                           .stream = hStream,
                           .grid = {gridDimX, gridDimY, gridDimZ},
                           .block = {blockDimX, blockDimY, blockDimZ},
                           .shared_bytes = sharedMemBytes,
                           .params = kernelParams,
                           .extra = extra,
                           .forward = forward_plain,
                       });
}

CUresult on_cuLaunchCooperativeKernel(struct api *api, PFN_cuLaunchCooperativeKernel_v9000 real,
                                      CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
                                      unsigned int gridDimZ, unsigned int blockDimX,
                                      unsigned int blockDimY, unsigned int blockDimZ,
                                      unsigned int sharedMemBytes, CUstream hStream,
                                      void **kernelParams)
{
    (void)real;
    return submit(api, &(struct launch){
                           .handle = f,
                           .stream = hStream,
                           .grid = {gridDimX, gridDimY, gridDimZ},
                           .block = {blockDimX, blockDimY, blockDimZ},
                           .shared_bytes = sharedMemBytes,
                           .is_unsupported = true,
                           .params = kernelParams,
                           .forward = forward_cooperative,
                       });
}

CUresult on_cuLaunchKernelEx(struct api *api, PFN_cuLaunchKernelEx_v11060 real,
                             const CUlaunchConfig *config, CUfunction f, void **kernelParams,
                             void **extra)
{
    if (!config)
        return real(config, f, kernelParams, extra);

    struct launch launch = {
        .handle = f,
        .stream = config->hStream,
        .grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
        .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
        .shared_bytes = config->sharedMemBytes,
        .params = kernelParams,
        .extra = extra,
        .forward = forward_with_config,
        .config = config,
    };

    launch.is_unsupported = !attributes_read(&launch.attributes, config->attrs, config->numAttrs);
    return submit(api, &launch);
}

CUresult on_cuGraphLaunch(struct api *api, PFN_cuGraphLaunch_v10000 real, CUgraphExec hGraphExec,
                          CUstream hStream)
{
    CUresult verdict = audit_check_launch(hGraphExec);

    if (verdict != CUDA_SUCCESS)
        return verdict;
    events_flush_all(&api->cause);
    calls_begin_on_stream(api, api_stream(api, hStream));
    return calls_end_on_stream(real(hGraphExec, hStream));
}

CUresult on_cuLaunchHostFunc(struct api *api, PFN_cuLaunchHostFunc_v10000 real, CUstream hStream,
                             CUhostFn fn, void *userData)
{
    CUstream stream = api_stream(api, hStream);

    if (fn && enqueue_alone(&(struct op){.kind = OP_HOST_FUNCTION, .host = {fn, userData}},
                            per_thread_stand_in(stream)))
        return CUDA_SUCCESS;
    calls_begin_on_stream(api, stream);
    return calls_end_on_stream(real(hStream, fn, userData));
}
