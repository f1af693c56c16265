/* Copies and memsets. */
#include "tests/sim/capture.h"
#include "tests/sim/heap.h"

/* Which operands the call says are device memory. Any other may be pageable. */
enum {
    TO_DEVICE = 1,
    FROM_DEVICE = 2
};

static CUresult describe_copy(struct copy_op *copy, CUdeviceptr to, CUdeviceptr from, size_t bytes,
                              unsigned sides)
{
    *copy = (struct copy_op){
        .to = to,
        .from = from,
        .bytes = bytes,
        .to_pageable = !(sides & TO_DEVICE) && !heap_find(to),
        .from_pageable = !(sides & FROM_DEVICE) && !heap_find(from),
    };
    REQUIRE(to && (copy->to_pageable || heap_covers(to, bytes)), CUDA_ERROR_INVALID_VALUE);
    REQUIRE(from && (copy->from_pageable || heap_covers(from, bytes)), CUDA_ERROR_INVALID_VALUE);
    return CUDA_SUCCESS;
}

static CUdeviceptr operand(CUmemorytype type, const void *host, CUdeviceptr device)
{
    return type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device;
}

CUresult op_from_copy_node(struct op **op, const CUDA_MEMCPY3D *request)
{
    REQUIRE(request && request->WidthInBytes && request->Height && request->Depth &&
                request->srcMemoryType && request->dstMemoryType,
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(request->Height == 1 && request->Depth == 1, CUDA_ERROR_NOT_SUPPORTED);
    CUdeviceptr to = operand(request->dstMemoryType, request->dstHost, request->dstDevice);
    CUdeviceptr from = operand(request->srcMemoryType, request->srcHost, request->srcDevice);
    unsigned sides = (request->dstMemoryType == CU_MEMORYTYPE_DEVICE ? TO_DEVICE : 0) |
                     (request->srcMemoryType == CU_MEMORYTYPE_DEVICE ? FROM_DEVICE : 0);
    struct copy_op copy;
    TRY(describe_copy(&copy, to + request->dstXInBytes, from + request->srcXInBytes,
                      request->WidthInBytes, sides));
    *op = op_create(OP_COPY, 0);
    (*op)->copy = copy;
    return CUDA_SUCCESS;
}

/* A pageable source is read before the call returns, and a pageable target written. */
static CUresult copy_async(CUdeviceptr to, CUdeviceptr from, size_t bytes, unsigned sides,
                           CUstream stream)
{
    TRY(stream_use(&stream));
    if (!bytes)
        return CUDA_SUCCESS;
    struct copy_op copy;
    TRY(describe_copy(&copy, to, from, bytes, sides));
    bool staged = copy.from_pageable && !stream->capture && !settings.host_page_tables;
    struct op *op = op_create(OP_COPY, staged ? bytes : 0);
    op->copy = copy;
    if (staged)
        op->copy.from = (uintptr_t)memcpy(op->data, host_view(from), bytes);
    TRY(stream_submit(stream, op));
    if (!copy.to_pageable || stream->capture)
        return CUDA_SUCCESS;
    mark_wait(queue_mark(stream));
    return stream->object.context->fault;
}

static CUresult copy_blocking(CUdeviceptr to, CUdeviceptr from, size_t bytes, unsigned sides)
{
    CUstream stream = NULL;
    TRY(stream_use(&stream));
    TRY(capture_forbid_on(stream));
    TRY(copy_async(to, from, bytes, sides, stream));
    mark_wait(queue_mark(stream));
    return stream->object.context->fault;
}

CUresult sim_cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    return copy_blocking(to, from, bytes, 0);
}

CUresult sim_cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t bytes)
{
    return copy_blocking(to, (uintptr_t)from, bytes, TO_DEVICE);
}

CUresult sim_cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes)
{
    return copy_blocking((uintptr_t)to, from, bytes, FROM_DEVICE);
}

CUresult sim_cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    return sim_cuMemcpyDtoDAsync_v2(to, from, bytes, NULL);
}

CUresult sim_cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return copy_async(to, from, bytes, 0, stream);
}

CUresult sim_cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    return copy_async(to, (uintptr_t)from, bytes, TO_DEVICE, stream);
}

CUresult sim_cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return copy_async((uintptr_t)to, from, bytes, FROM_DEVICE, stream);
}

CUresult sim_cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return copy_async(to, from, bytes, TO_DEVICE | FROM_DEVICE, stream);
}

CUresult op_from_memset(struct op **op, const CUDA_MEMSET_NODE_PARAMS *request)
{
    REQUIRE(request && request->width && request->height, CUDA_ERROR_INVALID_VALUE);
    unsigned element = request->elementSize;
    REQUIRE((element == 1 || element == 2 || element == 4) && request->dst % element == 0,
            CUDA_ERROR_INVALID_VALUE);
    size_t row = request->width * element;
    REQUIRE(request->height == 1 || request->pitch >= row, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(heap_covers(request->dst, (request->height - 1) * request->pitch + row),
            CUDA_ERROR_INVALID_VALUE);
    *op = op_create(OP_MEMSET, 0);
    (*op)->memset = *request;
    return CUDA_SUCCESS;
}

static CUresult set(CUstream stream, CUDA_MEMSET_NODE_PARAMS request)
{
    TRY(stream_use(&stream));
    if (!request.width || !request.height)
        return CUDA_SUCCESS;
    struct op *op;
    TRY(op_from_memset(&op, &request));
    return stream_submit(stream, op);
}

CUresult sim_cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream)
{
    return set(stream, (CUDA_MEMSET_NODE_PARAMS){to, 0, value, sizeof value, count, 1});
}

CUresult sim_cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream)
{
    return set(stream, (CUDA_MEMSET_NODE_PARAMS){to, 0, value, sizeof value, count, 1});
}

CUresult sim_cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream)
{
    return sim_cuMemsetD2D32Async(to, 0, value, count, 1, stream);
}

CUresult sim_cuMemsetD2D32Async(CUdeviceptr to, size_t pitch, unsigned value, size_t width,
                                size_t height, CUstream stream)
{
    return set(stream, (CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof value, width, height});
}

CUresult sim_cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t count)
{
    return sim_cuMemsetD8Async(to, value, count, NULL);
}

CUresult sim_cuMemsetD16_v2(CUdeviceptr to, unsigned short value, size_t count)
{
    return sim_cuMemsetD16Async(to, value, count, NULL);
}

CUresult sim_cuMemsetD32_v2(CUdeviceptr to, unsigned value, size_t count)
{
    return sim_cuMemsetD32Async(to, value, count, NULL);
}
