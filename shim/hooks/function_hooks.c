/* Function attributes. A launch uses the values in force when the driver gets it. */
#include "shim/hooks/calls.h"
#include "shim/state/bypass.h"
#include "shim/state/driver.h"
#include "shim/state/kernels.h"
#include "shim/state/settings.h"
#include "shim/submit/flush.h"
#include "shim/submit/invalidate.h"

static struct setting_key of_function(CUfunction function, int attribute)
{
    return (struct setting_key){function, (uintptr_t)driver_current_context(), attribute};
}

static struct setting_key of_kernel(CUkernel kernel, int attribute, CUdevice device)
{
    return (struct setting_key){(CUfunction)kernel, (uint64_t)device, attribute};
}

/* Returns whether the value is new. If so, a pause lasts until finish(). */
static bool begin(struct api *api, const struct setting_key *key, int value)
{
    if (bypass_reason() != REASON_DISABLED && settings_hold_value(key, value))
        return false;
    /* Asking about a kernel may load it. */
    calls_begin_load(api, key->handle, NULL);

    struct code code = kernels_find_code(key->handle);

    flush_and_pause(&api->cause, config_may_run, &code);
    return true;
}

/* Handles of both kinds may name the same code, so this goes by what they may name. */
static CUresult finish(CUresult result, const struct setting_key *key, int value)
{
    if (result == CUDA_SUCCESS) {
        struct code code = kernels_find_code(key->handle);

        settings_record(key, code, value);
        /* Libraries change this limit from launch to launch, and it is no part of a node. */
        if (key->attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
            configs_refresh_shared_limits(code);
        else
            invalidate_kernel(code);
    }
    flush_resume();
    return result;
}

CUresult on_cuFuncSetAttribute(struct api *api, PFN_cuFuncSetAttribute_v9000 real, CUfunction hfunc,
                               CUfunction_attribute attrib, int value)
{
    struct setting_key key = of_function(hfunc, (int)attrib);

    return begin(api, &key, value) ? finish(real(hfunc, attrib, value), &key, value) : CUDA_SUCCESS;
}

CUresult on_cuKernelSetAttribute(struct api *api, PFN_cuKernelSetAttribute_v12000 real,
                                 CUfunction_attribute attrib, int val, CUkernel kernel,
                                 CUdevice dev)
{
    struct setting_key key = of_kernel(kernel, (int)attrib, dev);

    return begin(api, &key, val) ? finish(real(attrib, val, kernel, dev), &key, val) : CUDA_SUCCESS;
}

CUresult on_cuFuncSetCacheConfig(struct api *api, PFN_cuFuncSetCacheConfig_v3000 real,
                                 CUfunction hfunc, CUfunc_cache config)
{
    struct setting_key key = of_function(hfunc, SETTING_CACHE_CONFIG);
    int value = (int)config;

    return begin(api, &key, value) ? finish(real(hfunc, config), &key, value) : CUDA_SUCCESS;
}

CUresult on_cuKernelSetCacheConfig(struct api *api, PFN_cuKernelSetCacheConfig_v12000 real,
                                   CUkernel kernel, CUfunc_cache config, CUdevice dev)
{
    struct setting_key key = of_kernel(kernel, SETTING_CACHE_CONFIG, dev);
    int value = (int)config;

    return begin(api, &key, value) ? finish(real(kernel, config, dev), &key, value) : CUDA_SUCCESS;
}

CUresult on_cuFuncSetSharedMemConfig(struct api *api, PFN_cuFuncSetSharedMemConfig_v4020 real,
                                     CUfunction hfunc, CUsharedconfig config)
{
    struct setting_key key = of_function(hfunc, SETTING_BANK_SIZE);
    int value = (int)config;

    return begin(api, &key, value) ? finish(real(hfunc, config), &key, value) : CUDA_SUCCESS;
}
