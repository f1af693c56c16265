#include "shim/submit/send.h"

#include "shim/state/driver.h"
#include "shim/state/faults.h"
#include "shim/state/kernels.h"
#include "shim/state/observer.h"
#include "shim/submit/submit_lock.h"

static atomic_bool has_stopped;
static _Atomic uint64_t op_count; /* written with the baton */

void send_stop(void)
{
    has_stopped = true;
}

bool send_has_stopped(void)
{
    return has_stopped;
}

uint64_t send_op_count(void)
{
    return atomic_load_explicit(&op_count, memory_order_relaxed);
}

void send_prepare_args(const struct op *op, struct driver_args *args)
{
    static void *pointers[KERNEL_MAX_PARAMS];
    const struct config *config = op->kernel.config;

    if (config->key.extra_size == CONFIG_USES_PARAMS)
        args_as_params(args, op->data, config->kernel, pointers);
    else
        args_as_extra(args, op->data, op->data_size);
}

static CUresult send_kernel(const struct op *op, CUstream stream)
{
    const struct config_key *key = &op->kernel.config->key;
    const uint32_t *grid = op->kernel.grid;
    const uint32_t *block = key->block;
    struct driver_args args;

    send_prepare_args(op, &args);
    if (!key->attributes.present)
        return driver.cuLaunchKernel(key->handle, grid[0], grid[1], grid[2], block[0], block[1],
                                     block[2], op->kernel.shared_bytes, stream, args.params,
                                     args.extra);

    CUlaunchAttribute attributes[MAX_ATTRIBUTES];
    CUlaunchConfig config = {
        grid[0],
        grid[1],
        grid[2],
        block[0],
        block[1],
        block[2],
        op->kernel.shared_bytes,
        stream,
        attributes,
        attributes_write(&key->attributes, attributes),
    };

    return driver.cuLaunchKernelEx(&config, key->handle, args.params, args.extra);
}

CUresult send_transfer(enum op_kind kind, const struct transfer *transfer, CUstream stream)
{
    CUdeviceptr to = transfer->to;
    uint64_t from = transfer->from;
    size_t bytes = transfer->bytes;

    if (kind == OP_COPY)
        return driver.cuMemcpyDtoDAsync(to, from, bytes, stream);
    if (kind == OP_UPLOAD)
        return driver.cuMemcpyHtoDAsync(to, (const void *)(uintptr_t)from, bytes, stream);
    if (transfer->element_size == sizeof(uint8_t))
        return driver.cuMemsetD8Async(to, (uint8_t)from, bytes, stream);
    if (transfer->element_size == sizeof(uint16_t))
        return driver.cuMemsetD16Async(to, (uint16_t)from, bytes / sizeof(uint16_t), stream);
    return driver.cuMemsetD32Async(to, (uint32_t)from, bytes / sizeof(uint32_t), stream);
}

static CUresult send_op(const struct op *op)
{
    CUresult result = submit_lock_bind(op->lane->key.context);

    if (result != CUDA_SUCCESS)
        return result;
    if (op->kind == OP_KERNEL)
        return send_kernel(op, op->lane->key.stream);
    return send_transfer(op->kind, &op->transfer, op->lane->key.stream);
}

void send_batch(const struct batch *batch, enum reason reason)
{
    for (uint32_t i = 0; i < batch->count && !has_stopped; i++) {
        const struct op *op = batch->ops[i];
        CUresult result = send_op(op);

        /* A refused call has done nothing, and nobody else can try it again. */
        if (result != CUDA_SUCCESS && !has_stopped)
            result = send_op(op);
        if (result != CUDA_SUCCESS)
            faults_note_refusal(result, op->kind == OP_KERNEL ? op->kernel.config->kernel->name
                                                              : "a memset or copy");
        atomic_store_explicit(&op_count, send_op_count() + 1, memory_order_relaxed);
    }
    send_count_direct(batch->launches, reason);
}

void send_count_direct(uint32_t launches, enum reason reason)
{
    if (launches == 0)
        return;
    stats_count_direct(reason, launches);
    OBSERVE(sent_directly, launches, reason);
}
