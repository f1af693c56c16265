/* The real driver's functions, for the calls that cgshim makes itself. */
#pragma once

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "util/inlining.h"

/* cuda.h renames these to their current ABI, here and at every use alike. */
#define DRIVER_FUNCTIONS(X)           \
    X(cuCtxGetCurrent)                \
    X(cuCtxGetDevice)                 \
    X(cuCtxSetCurrent)                \
    X(cuDeviceGetAttribute)           \
    X(cuDeviceGetCount)               \
    X(cuDevicePrimaryCtxGetState)     \
    X(cuDevicePrimaryCtxRelease)      \
    X(cuDevicePrimaryCtxRetain)       \
    X(cuDriverGetVersion)             \
    X(cuEventCreate)                  \
    X(cuEventDestroy)                 \
    X(cuEventQuery)                   \
    X(cuEventRecord)                  \
    X(cuFuncGetAttribute)             \
    X(cuFuncGetModule)                \
    X(cuFuncGetName)                  \
    X(cuFuncGetParamInfo)             \
    X(cuGetErrorName)                 \
    X(cuGraphAddDependencies)         \
    X(cuGraphAddNode)                 \
    X(cuGraphCreate)                  \
    X(cuGraphDestroy)                 \
    X(cuGraphExecDestroy)             \
    X(cuGraphExecKernelNodeSetParams) \
    X(cuGraphExecNodeSetParams)       \
    X(cuGraphInstantiateWithFlags)    \
    X(cuGraphKernelNodeSetAttribute)  \
    X(cuGraphLaunch)                  \
    X(cuKernelGetFunction)            \
    X(cuKernelGetName)                \
    X(cuKernelGetParamInfo)           \
    X(cuLaunchHostFunc)               \
    X(cuLaunchKernel)                 \
    X(cuLaunchKernelEx)               \
    X(cuMemAlloc)                     \
    X(cuMemFreeAsync)                 \
    X(cuMemcpyDtoDAsync)              \
    X(cuMemcpyDtoHAsync)              \
    X(cuMemcpyHtoDAsync)              \
    X(cuMemsetD16Async)               \
    X(cuMemsetD32Async)               \
    X(cuMemsetD8Async)                \
    X(cuPointerGetAttributes)         \
    X(cuStreamCreate)                 \
    X(cuStreamGetCtx)                 \
    X(cuStreamGetFlags)               \
    X(cuStreamIsCapturing)            \
    X(cuStreamQuery)                  \
    X(cuStreamWaitEvent)              \
    X(cuThreadExchangeStreamCaptureMode)

/* These may be NULL: they are newer than the oldest driver that we support, or holding can do
 * without them. */
#define DRIVER_OPTIONAL_FUNCTIONS(X) \
    X(cuCtxGetCacheConfig)           \
    X(cuCtxGetLimit)                 \
    X(cuEventSynchronize)            \
    X(cuGraphChildGraphNodeGetGraph) \
    X(cuGraphGetNodes)               \
    X(cuGraphKernelNodeGetParams)    \
    X(cuGraphMemAllocNodeGetParams)  \
    X(cuGraphMemcpyNodeGetParams)    \
    X(cuGraphMemsetNodeGetParams)    \
    X(cuGraphNodeGetType)            \
    X(cuKernelGetLibrary)            \
    X(cuMemPoolGetAttribute)

struct driver {
#define DRIVER_FIELD(function) __typeof__(function) *(function);
    DRIVER_FUNCTIONS(DRIVER_FIELD)
    DRIVER_OPTIONAL_FUNCTIONS(DRIVER_FIELD)
#undef DRIVER_FIELD
};

extern struct driver driver;

/* Set if the process exits while the driver blocks on held work. Exit handlers then free what that
 * work refers to, so none of it may be sent, and no graph may be touched. */
extern atomic_bool driver_is_abandoned;

/* Fills `found` through `look_up`. Returns whether the driver has all that we need. */
bool driver_resolve(struct driver *found, void *(*look_up)(const char *symbol));

const char *driver_error_name(CUresult error);

/* The calling thread's context, or NULL. The driver only reads a thread-local variable.
 * Order can depend on the answer, so a failure gets a second try. */
static inline CUcontext driver_current_context(void)
{
    CUcontext context = NULL;

    if (LIKELY(driver.cuCtxGetCurrent(&context) == CUDA_SUCCESS))
        return context;
    return driver.cuCtxGetCurrent(&context) == CUDA_SUCCESS ? context : NULL;
}

/* An attribute of up to eight bytes. 0 for memory that the driver does not know. */
static inline uint64_t driver_pointer_attribute(CUpointer_attribute attribute, uint64_t address)
{
    uint64_t answer = 0;

    driver.cuPointerGetAttributes(1, &attribute, (void *[]){&answer}, address);
    return answer;
}
