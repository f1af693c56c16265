/* Pure queries that come between launches. In the driver they take locks that the worker holds
 * for microseconds at a time. */
#include "shim/guard/images.h"
#include "shim/hooks/calls.h"
#include "shim/state/bypass.h"
#include "shim/state/driver.h"
#include "shim/state/kernels.h"
#include "shim/state/query_cache.h"
#include "shim/state/registry.h"
#include "shim/state/settings.h"
#include "util/inlining.h"

enum {
    KEPT_DEVICES = 64,
    FLAG_BITS = 16,
};

/* Answers through `out` from memory, or else by `call`. */
#define RETURN_MEMOISED(out, call, ...)                        \
    do {                                                       \
        struct question question = {__VA_ARGS__};              \
        uint64_t answer;                                       \
        if ((out) && query_cache_recall(&question, &answer)) { \
            *(out) = (__typeof__(*(out)))answer;               \
            return CUDA_SUCCESS;                               \
        }                                                      \
        CUresult result = (call);                              \
        if (result == CUDA_SUCCESS && (out))                   \
            query_cache_keep(&question, (uint64_t) * (out));   \
        return result;                                         \
    } while (0)

static uint64_t pair(int high, int low)
{
    return (uint64_t)(uint32_t)high << 32 | (uint32_t)low;
}

CUresult on_cuKernelGetAttribute(struct api *api, PFN_cuKernelGetAttribute_v12000 real, int *pi,
                                 CUfunction_attribute attrib, CUkernel kernel, CUdevice dev)
{
    RETURN_MEMOISED(pi, (calls_begin_load(api, kernel, NULL), real(pi, attrib, kernel, dev)),
                    .asked = api, .subject = kernel, .detail = pair(dev, (int)attrib),
                    .changes = settings_changes());
}

CUresult on_cuFuncGetAttribute(struct api *api, PFN_cuFuncGetAttribute_v2020 real, int *pi,
                               CUfunction_attribute attrib, CUfunction hfunc)
{
    RETURN_MEMOISED(pi, (calls_begin_load(api, hfunc, NULL), real(pi, attrib, hfunc)), .asked = api,
                    .context = driver_current_context(), .subject = hfunc, .detail = attrib,
                    .changes = settings_changes());
}

/* The function will be known by its module, which has only now been made. */
static CUresult note_function(CUresult result, const CUfunction *function, CUkernel kernel)
{
    CUmodule module;

    if (result == CUDA_SUCCESS && driver.cuFuncGetModule(&module, *function) == CUDA_SUCCESS)
        images_add_alias(module, driver_current_context(), kernels_library(kernel));
    return result;
}

CUresult on_cuKernelGetFunction(struct api *api, PFN_cuKernelGetFunction_v12000 real,
                                CUfunction *pFunc, CUkernel kernel)
{
    RETURN_MEMOISED(
        pFunc,
        (calls_begin_load(api, kernel, NULL), note_function(real(pFunc, kernel), pFunc, kernel)),
        .asked = api, .context = driver_current_context(), .subject = kernel);
}

CUresult on_cuStreamIsCapturing(struct api *api, PFN_cuStreamIsCapturing_v10000 real,
                                CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
    RETURN_MEMOISED(captureStatus, real(hStream, captureStatus), .asked = api,
                    .context = driver_current_context(), .subject = hStream);
}

/* cuBLAS asks before each launch. Only the limits that cannot be set are kept. */
CUresult on_cuCtxGetLimit(struct api *api, PFN_cuCtxGetLimit_v3010 real, size_t *pvalue,
                          CUlimit limit)
{
    if (limit != CU_LIMIT_CIG_ENABLED && limit != CU_LIMIT_SHMEM_SIZE)
        return real(pvalue, limit);
    RETURN_MEMOISED(pvalue, real(pvalue, limit), .asked = api, .context = driver_current_context(),
                    .detail = limit);
}

/* PyTorch asks several times for each operator, so the answer has a word of its own: the epoch,
 * with the flags below it. A context becomes active without advancing the epoch, so only that
 * answer is kept. */
CUresult on_cuDevicePrimaryCtxGetState(struct api *api, PFN_cuDevicePrimaryCtxGetState_v7000 real,
                                       CUdevice_v1 dev, unsigned int *flags, int *active)
{
    READ_MOSTLY static _Atomic uint64_t answers[KEPT_DEVICES];

    (void)api;
    if (UNLIKELY(!flags || !active || (unsigned)dev >= KEPT_DEVICES || !query_cache_is_usable()))
        return real(dev, flags, active);

    uint64_t stamp = (bypass_epoch() + 1) << FLAG_BITS;
    uint64_t kept_flags = answers[dev] ^ stamp;

    if (LIKELY(kept_flags >> FLAG_BITS == 0)) {
        *flags = (unsigned)kept_flags;
        *active = 1;
        return CUDA_SUCCESS;
    }

    CUresult result = real(dev, flags, active);

    if (result == CUDA_SUCCESS && *active == 1 && *flags >> FLAG_BITS == 0 &&
        query_cache_is_usable())
        answers[dev] = stamp | *flags;
    return result;
}

/* Triton asks this of every tensor that it passes to a kernel. */
CUresult on_cuPointerGetAttribute(struct api *api, PFN_cuPointerGetAttribute_v4000 real, void *data,
                                  CUpointer_attribute attribute, CUdeviceptr_v2 ptr)
{
    (void)api;
    if (attribute != CU_POINTER_ATTRIBUTE_DEVICE_POINTER || !data || !query_cache_is_usable() ||
        !registry_is_device_memory(ptr, driver_current_context()))
        return real(data, attribute, ptr);
    *(CUdeviceptr *)data = ptr;
    return CUDA_SUCCESS;
}
