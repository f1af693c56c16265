#include "shim/queue/op_class.h"

#include "shim/state/bypass.h"
#include "shim/state/driver.h"
#include "shim/state/faults.h"
#include "util/spin.h"

enum {
    /* An idle stream takes this long only on a GPU that many processes share. */
    TRIM_PATIENCE_NS = 100 * NS_PER_MS
};

static void unpack_args(const struct op *op, struct driver_args *args)
{
    const struct config *config = op->kernel.config;

    if (config->key.extra_size == CONFIG_USES_PARAMS)
        args_as_params(args, op->data, config->kernel);
    else
        args_as_extra(args, op->data, op->data_size);
}

static CUresult submit_kernel(const struct op *op, CUstream stream)
{
    const struct config_key *key = &op->kernel.config->key;
    const uint32_t *grid = op->kernel.grid;
    const uint32_t *block = key->block;
    uint32_t shared = op->kernel.shared_bytes;
    struct driver_args args;

    unpack_args(op, &args);
    if (!key->attributes.present)
        return driver.cuLaunchKernel(key->handle, grid[0], grid[1], grid[2], block[0], block[1],
                                     block[2], shared, stream, args.params, args.extra);

    CUlaunchAttribute list[MAX_ATTRIBUTES];
    unsigned count = attributes_write(&key->attributes, list);
    CUlaunchConfig config = {grid[0],  grid[1], grid[2], block[0], block[1],
                             block[2], shared,  stream,  list,     count};

    return driver.cuLaunchKernelEx(&config, key->handle, args.params, args.extra);
}

static uint32_t kernel_shape(const struct op *op, bool is_generic)
{
    return is_generic ? op->kernel.config->form : op->kernel.config->family;
}

static bool kernel_fits(const struct op *held, const struct op *op, bool is_generic)
{
    return is_generic ? configs_share_form(held->kernel.config, op->kernel.config)
                      : configs_share_family(held->kernel.config, op->kernel.config);
}

static void describe_kernel(const struct op *op, CUcontext context, struct node_request *request)
{
    const struct config *config = op->kernel.config;

    (void)context;
    unpack_args(op, &request->args);
    request->params.type = CU_GRAPH_NODE_TYPE_KERNEL;
    request->params.kernel = (CUDA_KERNEL_NODE_PARAMS_v3){
        .func = config->function,
        .gridDimX = op->kernel.grid[0],
        .gridDimY = op->kernel.grid[1],
        .gridDimZ = op->kernel.grid[2],
        .blockDimX = config->key.block[0],
        .blockDimY = config->key.block[1],
        .blockDimZ = config->key.block[2],
        .sharedMemBytes = op->kernel.shared_bytes,
        .kernelParams = request->args.params,
        .extra = request->args.extra,
    };
}

static uint32_t transfer_shape(const struct op *op, bool is_generic)
{
    (void)is_generic;
    return op->transfer.element_size;
}

static bool transfer_fits(const struct op *held, const struct op *op, bool is_generic)
{
    return transfer_shape(held, is_generic) == transfer_shape(op, is_generic);
}

static CUresult submit_memset(const struct op *op, CUstream stream)
{
    const struct transfer *set = &op->transfer;
    size_t count = set->bytes / set->element_size;

    if (set->element_size == sizeof(uint8_t))
        return driver.cuMemsetD8Async(set->to, (uint8_t)set->from, count, stream);
    if (set->element_size == sizeof(uint16_t))
        return driver.cuMemsetD16Async(set->to, (uint16_t)set->from, count, stream);
    return driver.cuMemsetD32Async(set->to, (uint32_t)set->from, count, stream);
}

static void describe_memset(const struct op *op, CUcontext context, struct node_request *request)
{
    request->params.type = CU_GRAPH_NODE_TYPE_MEMSET;
    request->params.memset = (CUDA_MEMSET_NODE_PARAMS_v2){
        .dst = op->transfer.to,
        .value = (unsigned)op->transfer.from,
        .elementSize = op->transfer.element_size,
        .width = op->transfer.bytes / op->transfer.element_size,
        .height = 1,
        .ctx = context,
    };
}

static CUresult submit_copy(const struct op *op, CUstream stream)
{
    return driver.cuMemcpyDtoDAsync(op->transfer.to, op->transfer.from, op->transfer.bytes, stream);
}

static void describe_copy(const struct op *op, CUcontext context, struct node_request *request)
{
    request->params.type = CU_GRAPH_NODE_TYPE_MEMCPY;
    request->params.memcpy.copyCtx = context;
    request->params.memcpy.copyParams = (CUDA_MEMCPY3D){
        .srcMemoryType = CU_MEMORYTYPE_DEVICE,
        .srcDevice = op->transfer.from,
        .dstMemoryType = CU_MEMORYTYPE_DEVICE,
        .dstDevice = op->transfer.to,
        .WidthInBytes = op->transfer.bytes,
        .Height = 1,
        .Depth = 1,
    };
}

static CUresult submit_upload(const struct op *op, CUstream stream)
{
    return driver.cuMemcpyHtoDAsync(op->transfer.to, op->data, op->transfer.bytes, stream);
}

static CUresult submit_pinned_upload(const struct op *op, CUstream stream)
{
    const struct transfer *copy = &op->transfer;

    return driver.cuMemcpyHtoDAsync(copy->to, (void *)(uintptr_t)copy->from, copy->bytes, stream);
}

static CUresult submit_pinned_download(const struct op *op, CUstream stream)
{
    const struct transfer *copy = &op->transfer;

    return driver.cuMemcpyDtoHAsync((void *)(uintptr_t)copy->to, copy->from, copy->bytes, stream);
}

static CUresult submit_host_function(const struct op *op, CUstream stream)
{
    return driver.cuLaunchHostFunc(stream, op->host.function, op->host.data);
}

/* A pool shrinks at a sync that follows its frees. This one is made only once it cannot block. */
static void trim_pools(CUstream stream)
{
    uint64_t end = clock_ns() + TRIM_PATIENCE_NS;
    CUevent event;

    if (driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        return;
    driver.cuEventRecord(event, stream);

    CUresult answer;

    for (unsigned attempts = 0;
         (answer = driver.cuEventQuery(event)) == CUDA_ERROR_NOT_READY && clock_ns() < end;)
        spin_back_off(&attempts);
    if (answer == CUDA_SUCCESS && driver.cuEventSynchronize)
        driver.cuEventSynchronize(event);
    driver.cuEventDestroy(event);
}

/* Each is tried again here, since a second try of them all would free some twice. */
static CUresult submit_frees(const struct op *op, CUstream stream)
{
    /* If the stream is busy, the next sync does the trimming. */
    bool trims =
        op->frees.trims && !bypass_is_capturing() && driver.cuStreamQuery(stream) == CUDA_SUCCESS;

    for (size_t at = 0; at < op->data_size; at += sizeof(CUdeviceptr)) {
        CUdeviceptr address;

        memcpy(&address, op->data + at, sizeof address);

        CUresult result = driver.cuMemFreeAsync(address, stream);

        if (result != CUDA_SUCCESS && (result = driver.cuMemFreeAsync(address, stream)))
            faults_note_refusal(result, op_classes[OP_FREES].name);
    }
    if (trims)
        trim_pools(stream);
    return CUDA_SUCCESS;
}

static CUresult submit_record(const struct op *op, CUstream stream)
{
    return op_is_void(op) ? CUDA_SUCCESS : driver.cuEventRecord(op->event.handle, stream);
}

static CUresult submit_wait(const struct op *op, CUstream stream)
{
    return driver.cuStreamWaitEvent(stream, op->event.handle, CU_EVENT_WAIT_DEFAULT);
}

static CUresult submit_destroy_event(const struct op *op, CUstream stream)
{
    (void)stream;
    return driver.cuEventDestroy(op->event.handle);
}

const struct op_class op_classes[OP_WRAP] = {
    [OP_KERNEL] = {"a launch", submit_kernel, kernel_shape, kernel_fits,
                   .describe = describe_kernel},
    [OP_MEMSET] = {"a memset", submit_memset, transfer_shape, transfer_fits, describe_memset,
                   .address_count = 1},
    [OP_COPY] = {"a copy", submit_copy, transfer_shape, transfer_fits, describe_copy,
                 .address_count = 2},
    /* A node would read the bytes when it runs, long after the ring has moved on. */
    [OP_UPLOAD] = {"an upload", .submit = submit_upload},
    /* As nodes these would be tied to host memory, which programs cycle through and free. */
    [OP_PINNED_UPLOAD] = {"an upload", .submit = submit_pinned_upload},
    [OP_PINNED_DOWNLOAD] = {"a download", submit_pinned_download, .is_seen_by_host = true},
    [OP_HOST_FUNCTION] = {"a host function", submit_host_function, .is_seen_by_host = true},
    [OP_FREES] = {"a stream-ordered free", .submit = submit_frees},
    [OP_RECORD] = {"an event's record", .submit = submit_record},
    [OP_WAIT] = {"a wait for an event", .submit = submit_wait},
    [OP_DESTROY_EVENT] = {"an event's destruction", .submit = submit_destroy_event},
};
