/* Allocations and frees of every kind. */
#include "shim/guard/sharing.h"
#include "shim/hooks/calls.h"
#include "shim/state/bypass.h"
#include "shim/state/driver.h"
#include "shim/state/faults.h"
#include "shim/state/registry.h"
#include "shim/submit/flush.h"
#include "shim/submit/invalidate.h"
#include "shim/submit/ordered_memory.h"
#include "util/hash.h"

static CUresult note(uint64_t base, uint64_t size, enum allocation_kind kind)
{
    bool outlives_context = kind == ALLOCATION_POOL || kind == ALLOCATION_MAPPED;

    if (base && size)
        registry_note_alloc(base, size, kind, outlives_context ? NULL : driver_current_context());
    return CUDA_SUCCESS;
}

static CUresult note_host_visible(uint64_t base, uint64_t size, enum allocation_kind kind)
{
    /* A device may see registered or write-combined memory at another address. */
    uint64_t on_device = driver_pointer_attribute(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, base);

    if (base)
        sharing_add(base, size, driver_current_context());
    if (on_device && on_device != base)
        sharing_add(on_device, size, driver_current_context());
    return note(base, size, kind);
}

/* Under capture, a stream-ordered allocation or free is a node of the program's graph. */
static bool is_captured(const struct api *api, CUstream stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;

    if (bypass_is_capturing())
        driver.cuStreamIsCapturing(api_stream(api, stream), &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static CUresult note_import(CUdeviceptr base, uint64_t handle, const void *context)
{
    uint64_t size = driver_pointer_attribute(CU_POINTER_ATTRIBUTE_RANGE_SIZE, base);

    if (size)
        registry_note_open(base, size, handle, context);
    sharing_extend_to_all("memory of another process");
    return CUDA_SUCCESS;
}

CUresult on_cuMemAlloc_v2(struct api *api, PFN_cuMemAlloc_v3020 real, CUdeviceptr_v2 *dptr,
                          size_t bytesize)
{
    CUresult result;

    CALLS_ALLOCATE(result, api, NULL, real(dptr, bytesize));
    return result ? result : note(*dptr, bytesize, ALLOCATION_DEVICE);
}

CUresult on_cuMemAllocPitch_v2(struct api *api, PFN_cuMemAllocPitch_v3020 real,
                               CUdeviceptr_v2 *dptr, size_t *pPitch, size_t WidthInBytes,
                               size_t Height, unsigned int ElementSizeBytes)
{
    CUresult result;

    CALLS_ALLOCATE(result, api, NULL, real(dptr, pPitch, WidthInBytes, Height, ElementSizeBytes));
    return result ? result : note(*dptr, *pPitch * Height, ALLOCATION_PITCHED);
}

CUresult on_cuMemAllocManaged(struct api *api, PFN_cuMemAllocManaged_v6000 real,
                              CUdeviceptr_v2 *dptr, size_t bytesize, unsigned int flags)
{
    CUresult result;

    CALLS_ALLOCATE(result, api, NULL, real(dptr, bytesize, flags));
    return result ? result : note_host_visible(*dptr, bytesize, ALLOCATION_MANAGED);
}

CUresult on_cuMemAllocHost_v2(struct api *api, PFN_cuMemAllocHost_v3020 real, void **pp,
                              size_t bytesize)
{
    CUresult result;

    CALLS_ALLOCATE(result, api, NULL, real(pp, bytesize));
    return result ? result : note_host_visible((uintptr_t)*pp, bytesize, ALLOCATION_PINNED);
}

CUresult on_cuMemHostAlloc(struct api *api, PFN_cuMemHostAlloc_v2020 real, void **pp,
                           size_t bytesize, unsigned int Flags)
{
    CUresult result;

    CALLS_ALLOCATE(result, api, NULL, real(pp, bytesize, Flags));
    return result ? result : note_host_visible((uintptr_t)*pp, bytesize, ALLOCATION_PINNED);
}

CUresult on_cuMemHostRegister_v2(struct api *api, PFN_cuMemHostRegister_v6050 real, void *p,
                                 size_t bytesize, unsigned int Flags)
{
    CUresult result;

    CALLS_ALLOCATE(result, api, NULL, real(p, bytesize, Flags));
    return result ? result : note_host_visible((uintptr_t)p, bytesize, ALLOCATION_REGISTERED);
}

CUresult on_cuMemAllocAsync(struct api *api, PFN_cuMemAllocAsync_v11020 real, CUdeviceptr_v2 *dptr,
                            size_t bytesize, CUstream hStream)
{
    CUstream stream = api_stream(api, hStream);
    CUresult result;

    if (!ordered_memory_reuse(&api->cause, dptr, bytesize, NULL, stream)) {
        CALLS_ALLOCATE(result, api, stream, real(dptr, bytesize, hStream));
        if (result != CUDA_SUCCESS || is_captured(api, hStream))
            return result;
        ordered_memory_note(*dptr, bytesize, NULL, stream);
    }
    return note(*dptr, bytesize, ALLOCATION_POOL);
}

CUresult on_cuMemAllocFromPoolAsync(struct api *api, PFN_cuMemAllocFromPoolAsync_v11020 real,
                                    CUdeviceptr_v2 *dptr, size_t bytesize, CUmemoryPool pool,
                                    CUstream hStream)
{
    CUstream stream = api_stream(api, hStream);
    CUresult result;

    if (!pool || !ordered_memory_reuse(&api->cause, dptr, bytesize, pool, stream)) {
        CALLS_ALLOCATE(result, api, stream, real(dptr, bytesize, pool, hStream));
        if (result != CUDA_SUCCESS || is_captured(api, hStream))
            return result;
        if (driver_pointer_attribute(CU_POINTER_ATTRIBUTE_HOST_POINTER, *dptr))
            sharing_add(*dptr, bytesize, NULL);
        else
            ordered_memory_note(*dptr, bytesize, pool, stream);
    }
    return note(*dptr, bytesize, ALLOCATION_POOL);
}

CUresult on_cuMemMap(struct api *api, PFN_cuMemMap_v10020 real, CUdeviceptr_v2 ptr, size_t size,
                     size_t offset, CUmemGenericAllocationHandle_v1 handle,
                     unsigned long long flags)
{
    CUresult result;

    CALLS_ALLOCATE(result, api, NULL, real(ptr, size, offset, handle, flags));
    return result ? result : note(ptr, size, ALLOCATION_MAPPED);
}

CUresult on_cuIpcOpenMemHandle_v2(struct api *api, PFN_cuIpcOpenMemHandle_v11000 real,
                                  CUdeviceptr_v2 *pdptr, CUipcMemHandle_v1 handle,
                                  unsigned int Flags)
{
    CUresult result;

    CALLS_ALLOCATE(result, api, NULL, real(pdptr, handle, Flags));
    if (result != CUDA_SUCCESS)
        return result;
    CUdeviceptr base = driver_pointer_attribute(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, *pdptr);

    return note_import(base ? base : *pdptr, hash_bytes(0, &handle, sizeof handle),
                       driver_current_context());
}

CUresult on_cuMemPoolImportPointer(struct api *api, PFN_cuMemPoolImportPointer_v11020 real,
                                   CUdeviceptr_v2 *ptr_out, CUmemoryPool pool,
                                   CUmemPoolPtrExportData_v1 *shareData)
{
    CUresult result;

    CALLS_ALLOCATE(result, api, NULL, real(ptr_out, pool, shareData));
    /* Like all pool memory, it outlives the context. */
    return result ? result
                  : note_import(*ptr_out, hash_bytes(0, shareData, sizeof *shareData), NULL);
}

/* Returns the generation to give to end_free(). */
static uint64_t begin_free(struct api *api, uint64_t base, uint64_t size, CUstream stream)
{
    struct allocation found;

    flush(&api->cause, stream);
    if (registry_find_plain(base, &found) && found.base == base)
        invalidate_memory(&found);
    if (!stream || registry_find_plain(base, &found))
        recording_note_change(NULL);
    /* Now, since another thread may be given the address as soon as the driver has freed it. */
    sharing_remove(base, size);
    return registry_generation();
}

static CUresult end_free(CUresult result, uint64_t base, uint64_t size, uint64_t generation)
{
    if (result == CUDA_SUCCESS)
        registry_note_free(base, size, generation);
    return faults_check(result);
}

CUresult on_cuMemFree_v2(struct api *api, PFN_cuMemFree_v3020 real, CUdeviceptr_v2 dptr)
{
    uint64_t generation = begin_free(api, dptr, 1, NULL);

    ordered_memory_forget(dptr);
    return end_free(real(dptr), dptr, 1, generation);
}

CUresult on_cuMemFreeHost(struct api *api, PFN_cuMemFreeHost_v2000 real, void *p)
{
    uint64_t generation = begin_free(api, (uintptr_t)p, 1, NULL);

    return end_free(real(p), (uintptr_t)p, 1, generation);
}

CUresult on_cuMemFreeAsync(struct api *api, PFN_cuMemFreeAsync_v11020 real, CUdeviceptr_v2 dptr,
                           CUstream hStream)
{
    uint64_t generation = registry_generation();

    if (ordered_memory_free(&api->cause, dptr, api_stream(api, hStream)))
        return end_free(CUDA_SUCCESS, dptr, 1, generation);
    generation = begin_free(api, dptr, 1, api_stream(api, hStream));

    CUresult result = real(dptr, hStream);

    return is_captured(api, hStream) ? result : end_free(result, dptr, 1, generation);
}

CUresult on_cuMemUnmap(struct api *api, PFN_cuMemUnmap_v10020 real, CUdeviceptr_v2 ptr, size_t size)
{
    uint64_t generation = begin_free(api, ptr, size, NULL);

    return end_free(real(ptr, size), ptr, size, generation);
}

CUresult on_cuIpcCloseMemHandle(struct api *api, PFN_cuIpcCloseMemHandle_v4010 real,
                                CUdeviceptr_v2 dptr)
{
    uint64_t generation = begin_free(api, dptr, 1, NULL);
    CUresult result = real(dptr);

    if (result == CUDA_SUCCESS)
        registry_note_close(dptr, generation);
    return faults_check(result);
}
