/* The memsets and copies that can be held, and the uploads that can carry a pointer. */
#include "shim/guard/sharing.h"
#include "shim/hooks/calls.h"
#include "shim/state/driver.h"
#include "shim/submit/transfers.h"

static bool try_hold(enum op_kind kind, CUdeviceptr to, uint64_t from, size_t count,
                     unsigned element_size, CUstream stream)
{
    const struct transfer transfer = {to, from, count * (element_size ? element_size : 1),
                                      element_size};
    bool is_pinned = kind == OP_PINNED_UPLOAD || kind == OP_PINNED_DOWNLOAD;

    return count < TRANSFER_MAX_COUNT &&
           (is_pinned ? transfers_try_hold_pinned : transfers_try_hold)(kind, &transfer, stream);
}

/* Returns whether it is held. If not, the call is to be forwarded, and then ended on its stream. */
static bool hold(struct api *api, enum op_kind kind, CUdeviceptr to, uint64_t from, size_t count,
                 unsigned element_size, CUstream stream)
{
    stream = api_stream(api, stream);
    if (try_hold(kind, to, from, count, element_size, stream))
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

CUresult on_cuMemcpyDtoDAsync_v2(struct api *api, PFN_cuMemcpyDtoDAsync_v3020 real,
                                 CUdeviceptr_v2 dstDevice, CUdeviceptr_v2 srcDevice,
                                 size_t ByteCount, CUstream hStream)
{
    if (hold(api, OP_COPY, dstDevice, srcDevice, ByteCount, 0, hStream))
        return CUDA_SUCCESS;
    return calls_end_on_stream(real(dstDevice, srcDevice, ByteCount, hStream));
}

/* The source is read only if the driver says that it is on the host: with unified addresses, even a
 * call that names a direction may be given a device's. */
static CUresult note_copy(CUresult result, CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    unsigned type = CU_MEMORYTYPE_DEVICE;

    if (result == CUDA_SUCCESS && bytes <= SHARING_LARGEST_UPLOAD &&
        driver.cuPointerGetAttributes(1, &attribute, (void *[]){&type}, from) == CUDA_SUCCESS &&
        (type == 0 || type == CU_MEMORYTYPE_HOST) &&
        driver_pointer_attribute(attribute, to) == CU_MEMORYTYPE_DEVICE)
        sharing_note_upload(to, (const void *)(uintptr_t)from, bytes);
    return result;
}

CUresult on_cuMemcpyHtoDAsync_v2(struct api *api, PFN_cuMemcpyHtoDAsync_v3020 real,
                                 CUdeviceptr_v2 dstDevice, const void *srcHost, size_t ByteCount,
                                 CUstream hStream)
{
    CUdeviceptr from = (uintptr_t)srcHost;

    if (try_hold(OP_UPLOAD, dstDevice, from, ByteCount, 0, api_stream(api, hStream)) ||
        hold(api, OP_PINNED_UPLOAD, dstDevice, from, ByteCount, 0, hStream)) {
        sharing_note_upload(dstDevice, srcHost, ByteCount);
        return CUDA_SUCCESS;
    }
    return note_copy(calls_end_on_stream(real(dstDevice, srcHost, ByteCount, hStream)), dstDevice,
                     from, ByteCount);
}

/* Only a download to pageable memory waits for the GPU. */
CUresult on_cuMemcpyDtoHAsync_v2(struct api *api, PFN_cuMemcpyDtoHAsync_v3020 real, void *dstHost,
                                 CUdeviceptr_v2 srcDevice, size_t ByteCount, CUstream hStream)
{
    CUdeviceptr to = (uintptr_t)dstHost;

    if (driver_pointer_attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, to) == 0) {
        calls_begin_wait(api, api_stream(api, hStream));
        return calls_end_wait(real(dstHost, srcDevice, ByteCount, hStream));
    }
    if (hold(api, OP_PINNED_DOWNLOAD, to, srcDevice, ByteCount, 0, hStream))
        return CUDA_SUCCESS;
    return calls_end_on_stream(real(dstHost, srcDevice, ByteCount, hStream));
}

CUresult on_cuMemcpyAsync(struct api *api, PFN_cuMemcpyAsync_v4000 real, CUdeviceptr_v2 dst,
                          CUdeviceptr_v2 src, size_t ByteCount, CUstream hStream)
{
    CUstream stream = api_stream(api, hStream);

    if (try_hold(OP_COPY, dst, src, ByteCount, 0, stream) ||
        try_hold(OP_PINNED_DOWNLOAD, dst, src, ByteCount, 0, stream))
        return CUDA_SUCCESS;
    if (hold(api, OP_PINNED_UPLOAD, dst, src, ByteCount, 0, stream))
        return note_copy(CUDA_SUCCESS, dst, src, ByteCount);
    return note_copy(calls_end_on_stream(real(dst, src, ByteCount, hStream)), dst, src, ByteCount);
}

CUresult on_cuMemcpyHtoD_v2(struct api *api, PFN_cuMemcpyHtoD_v3020 real, CUdeviceptr_v2 dstDevice,
                            const void *srcHost, size_t ByteCount)
{
    calls_begin_wait(api, api_stream(api, NULL));
    return calls_end_wait(
        note_copy(real(dstDevice, srcHost, ByteCount), dstDevice, (uintptr_t)srcHost, ByteCount));
}

CUresult on_cuMemcpy(struct api *api, PFN_cuMemcpy_v4000 real, CUdeviceptr_v2 dst,
                     CUdeviceptr_v2 src, size_t ByteCount)
{
    calls_begin_wait(api, api_stream(api, NULL));
    return calls_end_wait(note_copy(real(dst, src, ByteCount), dst, src, ByteCount));
}
