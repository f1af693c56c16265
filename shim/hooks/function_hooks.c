/* Function attributes. A launch uses the values in force when the driver gets it. */
#include <sys/param.h>

#include "shim/hooks/calls.h"
#include "shim/state/bypass.h"
#include "shim/state/driver.h"
#include "shim/state/kernels.h"
#include "shim/state/settings.h"
#include "shim/submit/flush.h"
#include "shim/submit/invalidate.h"
#include "util/inlining.h"

enum {
    /* cuda.h describes the attribute only for launches. This driver's nodes keep it too, as
     * tests/gpu/clients/carveouts.cu shows. */
    OLDEST_DRIVER_FOR_CARVEOUTS = 13000
};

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
    bool is_capped;
    bool is_carveout; /* of a kind that launches can name */
    bool is_paused;
};

static bool may_run_code(const struct op *launch, const void *subject)
{
    const struct attribute_change *change = subject;

    return config_may_run(launch->kernel.config, &change->code);
}

static uint32_t new_limit(const struct attribute_change *change)
{
    return (uint32_t)MAX(change->value, 0);
}

static bool exceeds_new_limit(const struct op *launch, const void *change)
{
    return launch->kernel.shared_bytes > new_limit(change) && may_run_code(launch, change);
}

static bool can_launches_name(const struct attribute_change *change)
{
    int version;

    return change->key.attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT &&
           change->code.kernel && driver.cuDriverGetVersion(&version) == CUDA_SUCCESS &&
           version >= OLDEST_DRIVER_FOR_CARVEOUTS;
}

static void pause_for(struct attribute_change *change)
{
    change->is_paused = true;
    flush_and_pause(&change->api->cause, may_run_code, change);
}

SLOW_PATH static void prepare(struct attribute_change *change)
{
    /* Asking about a kernel may load it. */
    calls_begin_load(change->api, change->key.handle, NULL);
    change->code = kernels_find_code(change->key.handle);
    if (!configs_begin_change(change->code))
        return;
    /* Libraries change this limit from launch to launch. It only decides which launches are valid,
     * so the graphs stay, and so do held launches that fit. */
    if (change->key.attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
        change->code.kernel) {
        change->is_capped = true;
        configs_cap_shared_limits(change->code, new_limit(change));
        flush_launches(&change->api->cause, exceeds_new_limit, change);
        return;
    }
    change->is_carveout = can_launches_name(change);
    if (!change->is_carveout || !configs_have_named_carveouts(change->code))
        pause_for(change);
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
    if (change->is_capped)
        configs_refresh_shared_limits(change->code);

    bool must_name = change->is_carveout && result == CUDA_SUCCESS;
    bool is_named = must_name && configs_name_carveouts(change->code);

    configs_end_change();
    if (must_name && !is_named && !change->is_paused)
        pause_for(change);
    if (!change->is_paused)
        return result;
    if (is_named)
        invalidate_graphs_of_kernel(change->code);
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
