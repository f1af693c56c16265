/* Function attributes. A launch uses the values in force when the driver gets it. */
#include "shim/hooks/calls.h"
#include "shim/state/bypass.h"
#include "shim/state/driver.h"
#include "shim/state/kernels.h"
#include "shim/state/settings.h"
#include "shim/submit/flush.h"
#include "shim/submit/invalidate.h"
#include "util/inlining.h"

static struct setting_key of_function(CUfunction function, int attribute)
{
    return (struct setting_key){function, (uintptr_t)driver_current_context(), attribute};
}

static struct setting_key of_kernel(CUkernel kernel, int attribute, CUdevice device)
{
    return (struct setting_key){(CUfunction)kernel, (uint64_t)device, attribute};
}

struct attribute_change {
    struct api *api;
    struct setting_key key;
    int value;
    struct code code; /* handles of both kinds may name the same */
    bool is_paused;
};

SLOW_PATH static void prepare(struct attribute_change *change)
{
    /* Asking about a kernel may load it. */
    calls_begin_load(change->api, change->key.handle, NULL);
    change->code = kernels_find_code(change->key.handle);
    change->is_paused = configs_begin_change(change->code);
    if (change->is_paused)
        flush_and_pause(&change->api->cause, config_may_run, &change->code);
}

/* Returns whether the value is new. If so, finish() must follow. */
static bool begin(struct attribute_change *change)
{
    if (bypass_reason() != REASON_DISABLED && settings_hold_value(&change->key, change->value))
        return false;
    prepare(change);
    return true;
}

SLOW_PATH static CUresult finish(CUresult result, struct attribute_change *change)
{
    if (result == CUDA_SUCCESS)
        settings_record(&change->key, change->code, change->value);
    recording_note_change(change->code.kernel);
    configs_end_change();
    if (!change->is_paused)
        return result;
    /* Libraries change this limit from launch to launch, and it is no part of a node. */
    if (change->key.attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
        change->code.kernel)
        configs_refresh_shared_limits(change->code);
    else if (result == CUDA_SUCCESS)
        invalidate_kernel(change->code);
    flush_resume();
    return result;
}

CUresult on_cuFuncSetAttribute(struct api *api, PFN_cuFuncSetAttribute_v9000 real, CUfunction hfunc,
                               CUfunction_attribute attrib, int value)
{
    struct attribute_change change = {
        .api = api, .key = of_function(hfunc, (int)attrib), .value = value};

    return begin(&change) ? finish(real(hfunc, attrib, value), &change) : CUDA_SUCCESS;
}

CUresult on_cuKernelSetAttribute(struct api *api, PFN_cuKernelSetAttribute_v12000 real,
                                 CUfunction_attribute attrib, int val, CUkernel kernel,
                                 CUdevice dev)
{
    struct attribute_change change = {
        .api = api, .key = of_kernel(kernel, (int)attrib, dev), .value = val};

    return begin(&change) ? finish(real(attrib, val, kernel, dev), &change) : CUDA_SUCCESS;
}

CUresult on_cuFuncSetCacheConfig(struct api *api, PFN_cuFuncSetCacheConfig_v3000 real,
                                 CUfunction hfunc, CUfunc_cache config)
{
    struct attribute_change change = {
        .api = api, .key = of_function(hfunc, SETTING_CACHE_CONFIG), .value = (int)config};

    return begin(&change) ? finish(real(hfunc, config), &change) : CUDA_SUCCESS;
}

CUresult on_cuKernelSetCacheConfig(struct api *api, PFN_cuKernelSetCacheConfig_v12000 real,
                                   CUkernel kernel, CUfunc_cache config, CUdevice dev)
{
    struct attribute_change change = {
        .api = api, .key = of_kernel(kernel, SETTING_CACHE_CONFIG, dev), .value = (int)config};

    return begin(&change) ? finish(real(kernel, config, dev), &change) : CUDA_SUCCESS;
}

CUresult on_cuFuncSetSharedMemConfig(struct api *api, PFN_cuFuncSetSharedMemConfig_v4020 real,
                                     CUfunction hfunc, CUsharedconfig config)
{
    struct attribute_change change = {
        .api = api, .key = of_function(hfunc, SETTING_BANK_SIZE), .value = (int)config};

    return begin(&change) ? finish(real(hfunc, config), &change) : CUDA_SUCCESS;
}
