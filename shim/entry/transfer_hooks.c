/* The memsets and copies that can be held. */
#include "shim/engine/transfers.h"
#include "shim/entry/calls.h"

/* Returns whether it is held. If not, the call is to be forwarded, and then ended on its stream. */
static bool hold(struct api *api, enum op_kind kind, CUdeviceptr to, uint64_t from, size_t count,
                 unsigned element_size, CUstream stream)
{
    const struct transfer transfer = {to, from, count * (element_size ? element_size : 1),
                                      element_size};

    stream = api_stream(api, stream);
    if (count < TRANSFER_MAX_COUNT && transfers_try_hold(kind, &transfer, stream))
        return true;
    calls_begin_on_stream(api, stream);
    return false;
}

CUresult on_cuMemsetD8Async(struct api *api, PFN_cuMemsetD8Async_v3020 real,
                            CUdeviceptr_v2 dstDevice, unsigned char uc, size_t N, CUstream hStream)
{
    if (hold(api, OP_MEMSET, dstDevice, uc, N, sizeof uc, hStream))
        return CUDA_SUCCESS;
    return calls_end_on_stream(real(dstDevice, uc, N, hStream));
}

CUresult on_cuMemsetD16Async(struct api *api, PFN_cuMemsetD16Async_v3020 real,
                             CUdeviceptr_v2 dstDevice, unsigned short us, size_t N,
                             CUstream hStream)
{
    if (hold(api, OP_MEMSET, dstDevice, us, N, sizeof us, hStream))
        return CUDA_SUCCESS;
    return calls_end_on_stream(real(dstDevice, us, N, hStream));
}

CUresult on_cuMemsetD32Async(struct api *api, PFN_cuMemsetD32Async_v3020 real,
                             CUdeviceptr_v2 dstDevice, unsigned int ui, size_t N, CUstream hStream)
{
    if (hold(api, OP_MEMSET, dstDevice, ui, N, sizeof ui, hStream))
        return CUDA_SUCCESS;
    return calls_end_on_stream(real(dstDevice, ui, N, hStream));
}

/* Also serves cuMemcpyAsync, since a copy is held only if both ends are device memory. */
CUresult on_cuMemcpyDtoDAsync_v2(struct api *api, PFN_cuMemcpyDtoDAsync_v3020 real,
                                 CUdeviceptr_v2 dstDevice, CUdeviceptr_v2 srcDevice,
                                 size_t ByteCount, CUstream hStream)
{
    if (hold(api, OP_COPY, dstDevice, srcDevice, ByteCount, 0, hStream))
        return CUDA_SUCCESS;
    return calls_end_on_stream(real(dstDevice, srcDevice, ByteCount, hStream));
}

CUresult on_cuMemcpyHtoDAsync_v2(struct api *api, PFN_cuMemcpyHtoDAsync_v3020 real,
                                 CUdeviceptr_v2 dstDevice, const void *srcHost, size_t ByteCount,
                                 CUstream hStream)
{
    if (hold(api, OP_UPLOAD, dstDevice, (uintptr_t)srcHost, ByteCount, 0, hStream))
        return CUDA_SUCCESS;
    return calls_end_on_stream(real(dstDevice, srcHost, ByteCount, hStream));
}
