/* The memsets and copies that can be held, and the uploads that can carry a pointer. */
#include "shim/diagnose/audit.h"
#include "shim/diagnose/watch.h"
#include "shim/guard/sharing.h"
#include "shim/hooks/calls.h"
#include "shim/hooks/libraries/recording.h"
#include "shim/report/step_timer.h"
#include "shim/state/driver.h"
#include "shim/submit/transfers.h"

#define AS(kind) (1U << (kind))

/* Tries each of the `kinds` of operation that the call may be. Returns the one that it is held as,
 * or 0. In that case the call is to be forwarded, and then ended on its stream. */
static unsigned hold(struct api *api, unsigned kinds, CUdeviceptr to, uint64_t from, size_t count,
                     unsigned element_size, CUstream stream)
{
    const struct transfer transfer = {to, from, count * (element_size ? element_size : 1),
                                      element_size};

    stream = api_stream(api, stream);
    audit_note_transfer(stream, to, element_size ? 0 : from, transfer.bytes);
    watch_note_transfer(to, element_size ? 0 : from, transfer.bytes);

    uint64_t begun_ns = step_timer_begin_transfer();
    unsigned held_as = 0;

    for (enum op_kind kind = 0; !held_as && count < TRANSFER_MAX_COUNT && kinds >> kind; kind++)
        if (kinds & AS(kind) && transfers_try_hold(kind, &transfer, stream))
            held_as = AS(kind);
    if (!held_as)
        calls_begin_on_stream(api, stream);
    step_timer_end_launch(begun_ns);
    return held_as;
}

/* Work that stays on the device can be part of a library call's recording. */
static CUresult note_for_recording(CUresult result, unsigned index, CUdeviceptr to, uint64_t from,
                                   size_t count, CUstream stream)
{
    if (recording_thread && result == CUDA_SUCCESS)
        recording_add_transfer(index, to, from, count, stream);
    return result;
}

CUresult on_cuMemsetD8Async(struct api *api, PFN_cuMemsetD8Async_v3020 real,
                            CUdeviceptr_v2 dstDevice, unsigned char uc, size_t N, CUstream hStream)
{
    CUresult result = hold(api, AS(OP_MEMSET), dstDevice, uc, N, sizeof uc, hStream)
                          ? CUDA_SUCCESS
                          : calls_end_on_stream(real(dstDevice, uc, N, hStream));

    return note_for_recording(result, API_INDEX_cuMemsetD8Async, dstDevice, uc, N,
                              api_stream(api, hStream));
}

CUresult on_cuMemsetD16Async(struct api *api, PFN_cuMemsetD16Async_v3020 real,
                             CUdeviceptr_v2 dstDevice, unsigned short us, size_t N,
                             CUstream hStream)
{
    CUresult result = hold(api, AS(OP_MEMSET), dstDevice, us, N, sizeof us, hStream)
                          ? CUDA_SUCCESS
                          : calls_end_on_stream(real(dstDevice, us, N, hStream));

    return note_for_recording(result, API_INDEX_cuMemsetD16Async, dstDevice, us, N,
                              api_stream(api, hStream));
}

CUresult on_cuMemsetD32Async(struct api *api, PFN_cuMemsetD32Async_v3020 real,
                             CUdeviceptr_v2 dstDevice, unsigned int ui, size_t N, CUstream hStream)
{
    CUresult result = hold(api, AS(OP_MEMSET), dstDevice, ui, N, sizeof ui, hStream)
                          ? CUDA_SUCCESS
                          : calls_end_on_stream(real(dstDevice, ui, N, hStream));

    return note_for_recording(result, API_INDEX_cuMemsetD32Async, dstDevice, ui, N,
                              api_stream(api, hStream));
}

CUresult on_cuMemcpyDtoDAsync_v2(struct api *api, PFN_cuMemcpyDtoDAsync_v3020 real,
                                 CUdeviceptr_v2 dstDevice, CUdeviceptr_v2 srcDevice,
                                 size_t ByteCount, CUstream hStream)
{
    CUresult result = hold(api, AS(OP_COPY), dstDevice, srcDevice, ByteCount, 0, hStream)
                          ? CUDA_SUCCESS
                          : calls_end_on_stream(real(dstDevice, srcDevice, ByteCount, hStream));

    return note_for_recording(result, API_INDEX_cuMemcpyDtoDAsync_v2, dstDevice, srcDevice,
                              ByteCount, api_stream(api, hStream));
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

    if (hold(api, AS(OP_UPLOAD) | AS(OP_PINNED_UPLOAD), dstDevice, from, ByteCount, 0, hStream)) {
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
    if (hold(api, AS(OP_PINNED_DOWNLOAD), to, srcDevice, ByteCount, 0, hStream))
        return CUDA_SUCCESS;
    return calls_end_on_stream(real(dstHost, srcDevice, ByteCount, hStream));
}

CUresult on_cuMemcpyAsync(struct api *api, PFN_cuMemcpyAsync_v4000 real, CUdeviceptr_v2 dst,
                          CUdeviceptr_v2 src, size_t ByteCount, CUstream hStream)
{
    unsigned held_as = hold(api, AS(OP_COPY) | AS(OP_PINNED_UPLOAD) | AS(OP_PINNED_DOWNLOAD), dst,
                            src, ByteCount, 0, hStream);

    if (held_as == AS(OP_PINNED_UPLOAD))
        sharing_note_upload(dst, (const void *)(uintptr_t)src, ByteCount);
    if (held_as)
        return CUDA_SUCCESS;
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
