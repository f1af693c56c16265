/* Checks kernel launches by the driver's rules, and packs their arguments. */
#include "tests/sim/device.h"
#include "tests/sim/module.h"
#include "tests/sim/stream.h"

static CUresult apply_attribute(struct kernel_op *kernel, const CUlaunchAttribute *attribute)
{
    switch (attribute->id) {
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        kernel->cooperative = attribute->value.cooperative;
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        if (!kernel->has_preferred_cluster)
            memcpy(kernel->shape.cluster, &attribute->value.clusterDim,
                   sizeof kernel->shape.cluster);
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION:
        kernel->has_preferred_cluster = true;
        memcpy(kernel->shape.cluster, &attribute->value.preferredClusterDim,
               sizeof kernel->shape.cluster);
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        REQUIRE(settings.driver_version > 12040 && attribute->value.sharedMemCarveout <= 100,
                CUDA_ERROR_INVALID_VALUE);
        kernel->has_own_carveout = true;
        kernel->shape.carveout = (int)attribute->value.sharedMemCarveout;
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY:
    case CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE:
        return CUDA_ERROR_INVALID_VALUE;
    default: /* hints, and overlap that the driver is free not to give */
        REQUIRE(attribute->id <= CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING,
                CUDA_ERROR_INVALID_VALUE);
        return CUDA_SUCCESS;
    }
}

static CUresult check_shape(const struct kernel_op *kernel)
{
    static const unsigned max_grid[] = {MAX_GRID_X, MAX_GRID_YZ, MAX_GRID_YZ};
    static const unsigned max_block[] = {MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, MAX_BLOCK_Z};
    const struct launch_shape *shape = &kernel->shape;
    for (int axis = 0; axis < 3; axis++) {
        REQUIRE(shape->grid[axis] && shape->grid[axis] <= max_grid[axis] && shape->block[axis] &&
                    shape->block[axis] <= max_block[axis],
                CUDA_ERROR_INVALID_VALUE);
        REQUIRE(shape->cluster[axis] && shape->grid[axis] % shape->cluster[axis] == 0,
                CUDA_ERROR_INVALID_CLUSTER_SIZE);
    }
    int shared_limit =
        function_attribute(kernel->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    REQUIRE(volume(shape->block) <= MAX_BLOCK_THREADS &&
                shape->shared_bytes <= (unsigned)shared_limit,
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(volume(shape->cluster) <= MAX_CLUSTER_BLOCKS, CUDA_ERROR_INVALID_CLUSTER_SIZE);
    uint64_t resident = MULTIPROCESSORS * (THREADS_PER_MULTIPROCESSOR / volume(shape->block));
    REQUIRE(!kernel->cooperative || volume(shape->grid) <= resident,
            CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    return CUDA_SUCCESS;
}

static CUresult pack_parameters(struct op *op, void **values)
{
    const struct kernel_code *code = op->kernel.code;
    for (size_t i = 0; i < code->parameter_count; i++) {
        REQUIRE(values && values[i], CUDA_ERROR_INVALID_VALUE);
        memcpy(op->data + code->parameters[i].offset, values[i], code->parameters[i].size);
    }
    return CUDA_SUCCESS;
}

/* The buffer may be shorter than the parameters. */
static CUresult pack_extra(struct op *op, void **extra)
{
    const void *buffer = NULL;
    const size_t *size = NULL;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = extra[1];
        else
            return CUDA_ERROR_INVALID_VALUE;
    }
    if (!buffer || !size)
        return pack_parameters(op, NULL);
    REQUIRE(*size <= code_argument_bytes(op->kernel.code), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    memcpy(op->data, buffer, *size);
    return CUDA_SUCCESS;
}

static CUresult build(struct op **op, const struct kernel_op *kernel, void **parameters,
                      void **extra)
{
    REQUIRE(!parameters || !extra, CUDA_ERROR_INVALID_VALUE);
    TRY(check_shape(kernel));
    struct op *made = op_create(OP_KERNEL, code_argument_bytes(kernel->code));
    made->kernel = *kernel;
    CUresult result = extra ? pack_extra(made, extra) : pack_parameters(made, parameters);
    if (result == CUDA_SUCCESS)
        *op = made;
    else
        op_release(made);
    return result;
}

static CUresult bind(struct kernel_op *kernel, CUfunction function, CUcontext context)
{
    TRY(function_resolve(&function, context));
    kernel->function = function;
    kernel->code = function->code;
    kernel->module = function->module;
    kernel->module_serial = function->module->object.serial;
    kernel->shape.cache_config = (int)function_cache_config(function);
    if (!kernel->has_own_carveout)
        kernel->shape.carveout =
            function_attribute(function, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
    return CUDA_SUCCESS;
}

/* Launch configurations and kernel nodes name their dimensions alike. */
#define SHAPE_OF(request)                                                            \
    {                                                                                \
        .grid = {(request)->gridDimX, (request)->gridDimY, (request)->gridDimZ},     \
        .block = {(request)->blockDimX, (request)->blockDimY, (request)->blockDimZ}, \
        .cluster = {1, 1, 1}, .shared_bytes = (request)->sharedMemBytes              \
    }

CUresult op_from_kernel_node(struct op **op, const CUDA_KERNEL_NODE_PARAMS *request,
                             const struct op *old)
{
    REQUIRE(request, CUDA_ERROR_INVALID_VALUE);
    CUfunction function = request->func ? request->func : (CUfunction)request->kern;
    CUcontext context = request->func ? NULL : request->ctx;
    if (object_is(function, FUNCTION))
        context = function->object.context;
    if (!context)
        TRY(context_current(&context));

    struct kernel_op kernel = {.shape = SHAPE_OF(request)};
    if (old) {
        memcpy(kernel.shape.cluster, old->kernel.shape.cluster, sizeof kernel.shape.cluster);
        kernel.cooperative = old->kernel.cooperative;
        kernel.has_own_carveout = old->kernel.has_own_carveout;
        kernel.shape.carveout = old->kernel.shape.carveout;
    }
    TRY(bind(&kernel, function, context));
    return build(op, &kernel, request->kernelParams, request->extra);
}

CUresult op_with_attribute(struct op **op, const struct op *old, const CUlaunchAttribute *attribute)
{
    REQUIRE(attribute->id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
                attribute->id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT &&
                attribute->id != CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT,
            CUDA_ERROR_INVALID_VALUE);
    struct kernel_op kernel = old->kernel;
    TRY(apply_attribute(&kernel, attribute));
    TRY(check_shape(&kernel));
    size_t bytes = code_argument_bytes(kernel.code);
    *op = op_create(OP_KERNEL, bytes);
    (*op)->kernel = kernel;
    memcpy((*op)->data, old->data, bytes);
    return CUDA_SUCCESS;
}

static CUresult record_attached_event(const CUlaunchAttribute *attribute, CUstream stream)
{
    if (attribute->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT)
        return sim_cuEventRecord(attribute->value.programmaticEvent.event, stream);
    if (attribute->id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
        return sim_cuEventRecord(attribute->value.launchCompletionEvent.event, stream);
    return CUDA_SUCCESS;
}

CUresult sim_cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters,
                              void **extra)
{
    stream_pay_for_launch();
    REQUIRE(config && (config->attrs || !config->numAttrs), CUDA_ERROR_INVALID_VALUE);
    CUstream stream = config->hStream;
    TRY(stream_use(&stream));

    struct kernel_op kernel = {.shape = SHAPE_OF(config)};
    TRY(bind(&kernel, function, stream->object.context));
    for (unsigned i = 0; i < config->numAttrs; i++)
        TRY(apply_attribute(&kernel, &config->attrs[i]));
    struct op *op;
    TRY(build(&op, &kernel, parameters, extra));
    TRY(stream_submit(stream, op));
    for (unsigned i = 0; i < config->numAttrs; i++)
        TRY(record_attached_event(&config->attrs[i], stream));
    return CUDA_SUCCESS;
}

CUresult sim_cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                            unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                            CUstream stream, void **parameters, void **extra)
{
    CUlaunchConfig config = {grid_x,  grid_y, grid_z, block_x, block_y,
                             block_z, shared, stream, NULL,    0};
    return sim_cuLaunchKernelEx(&config, function, parameters, extra);
}

CUresult sim_cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                       unsigned grid_z, unsigned block_x, unsigned block_y,
                                       unsigned block_z, unsigned shared, CUstream stream,
                                       void **parameters)
{
    CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    CUlaunchConfig config = {grid_x,  grid_y, grid_z, block_x,      block_y,
                             block_z, shared, stream, &cooperative, 1};
    return sim_cuLaunchKernelEx(&config, function, parameters, NULL);
}
