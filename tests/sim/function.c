/* What can be asked of a function or a kernel, and set on it. */
#include "tests/sim/device.h"
#include "tests/sim/module.h"

static const int usual[CU_FUNC_ATTRIBUTE_MAX] = {
    [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = MAX_BLOCK_THREADS,
    [CU_FUNC_ATTRIBUTE_NUM_REGS] = 32,
    [CU_FUNC_ATTRIBUTE_PTX_VERSION] = 90,
    [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = 90,
    [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = DEFAULT_SHARED_BYTES,
    [CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT] = -1,
};

static int get(const struct attributes *attributes, CUfunction_attribute attribute)
{
    return attributes->is_set[attribute] ? attributes->values[attribute] : usual[attribute];
}

static CUresult set(struct attributes *attributes, CUfunction_attribute attribute, int value)
{
    REQUIRE(attribute >= CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
                attribute < CU_FUNC_ATTRIBUTE_MAX,
            CUDA_ERROR_INVALID_VALUE);
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        REQUIRE(value >= 0 && value <= MAX_SHARED_BYTES, CUDA_ERROR_INVALID_VALUE);
    attributes->values[attribute] = value;
    attributes->is_set[attribute] = true;
    return CUDA_SUCCESS;
}

int function_attribute(CUfunction function, CUfunction_attribute attribute)
{
    if (function->kernel && !function->attributes.is_set[attribute])
        return get(&function->kernel->attributes[function->object.context->device], attribute);
    return get(&function->attributes, attribute);
}

static CUresult set_cache_config(struct attributes *attributes, CUfunc_cache config)
{
    REQUIRE(config <= CU_FUNC_CACHE_PREFER_EQUAL, CUDA_ERROR_INVALID_VALUE);
    attributes->cache_config = config;
    attributes->has_cache_config = true;
    return CUDA_SUCCESS;
}

CUfunc_cache function_cache_config(CUfunction function)
{
    if (function->kernel && !function->attributes.has_cache_config)
        return function->kernel->attributes[function->object.context->device].cache_config;
    return function->attributes.cache_config;
}

static CUresult describe_parameter(const struct kernel_code *code, size_t index, size_t *offset,
                                   size_t *size)
{
    REQUIRE(index < code->parameter_count && offset, CUDA_ERROR_INVALID_VALUE);
    *offset = code->parameters[index].offset;
    if (size)
        *size = code->parameters[index].size;
    return CUDA_SUCCESS;
}

CUresult sim_cuFuncGetModule(CUmodule *module, CUfunction function)
{
    REQUIRE_HANDLE(function, FUNCTION);
    *module = function->module;
    return CUDA_SUCCESS;
}

CUresult sim_cuFuncGetName(const char **name, CUfunction function)
{
    REQUIRE_HANDLE(function, FUNCTION);
    *name = *function->alias ? function->alias : function->code->name;
    return CUDA_SUCCESS;
}

CUresult sim_cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size)
{
    REQUIRE_HANDLE(function, FUNCTION);
    return describe_parameter(function->code, index, offset, size);
}

CUresult sim_cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    REQUIRE_HANDLE(function, FUNCTION);
    REQUIRE(attribute < CU_FUNC_ATTRIBUTE_MAX, CUDA_ERROR_INVALID_VALUE);
    *value = function_attribute(function, attribute);
    return CUDA_SUCCESS;
}

CUresult sim_cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    REQUIRE_HANDLE(function, FUNCTION);
    return set(&function->attributes, attribute, value);
}

CUresult sim_cuFuncSetCacheConfig(CUfunction function, CUfunc_cache config)
{
    REQUIRE_HANDLE(function, FUNCTION);
    return set_cache_config(&function->attributes, config);
}

CUresult sim_cuKernelGetLibrary(CUlibrary *library, CUkernel kernel)
{
    REQUIRE_HANDLE(kernel, KERNEL);
    *library = kernel->library;
    return CUDA_SUCCESS;
}

CUresult sim_cuKernelGetName(const char **name, CUkernel kernel)
{
    REQUIRE_HANDLE(kernel, KERNEL);
    *name = kernel->code->name;
    return CUDA_SUCCESS;
}

CUresult sim_cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size)
{
    REQUIRE_HANDLE(kernel, KERNEL);
    return describe_parameter(kernel->code, index, offset, size);
}

CUresult sim_cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel kernel,
                                  CUdevice device)
{
    REQUIRE_HANDLE(kernel, KERNEL);
    REQUIRE_DEVICE(device);
    REQUIRE(attribute < CU_FUNC_ATTRIBUTE_MAX, CUDA_ERROR_INVALID_VALUE);
    *value = get(&kernel->attributes[device], attribute);
    return CUDA_SUCCESS;
}

CUresult sim_cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel,
                                  CUdevice device)
{
    REQUIRE_HANDLE(kernel, KERNEL);
    REQUIRE_DEVICE(device);
    return set(&kernel->attributes[device], attribute, value);
}

CUresult sim_cuKernelSetCacheConfig(CUkernel kernel, CUfunc_cache config, CUdevice device)
{
    REQUIRE_HANDLE(kernel, KERNEL);
    REQUIRE_DEVICE(device);
    return set_cache_config(&kernel->attributes[device], config);
}
