/* The calls that open memory to a reader other than its own device. Those that only give out or
 * take a handle have the class `shares` in api.txt. */
#include "shim/guard/sharing.h"
#include "shim/hooks/calls.h"
#include "shim/state/driver.h"
#include "shim/submit/flush.h"

CUresult on_cuIpcGetMemHandle(struct api *api, PFN_cuIpcGetMemHandle_v4010 real,
                              CUipcMemHandle_v1 *pHandle, CUdeviceptr_v2 dptr)
{
    flush(&api->cause, ALL_STREAMS);

    CUresult result = real(pHandle, dptr);

    if (result == CUDA_SUCCESS)
        sharing_add_allocation(dptr);
    return result;
}

CUresult on_cuMemGetHandleForAddressRange(struct api *api,
                                          PFN_cuMemGetHandleForAddressRange_v11070 real,
                                          void *handle, CUdeviceptr dptr, size_t size,
                                          CUmemRangeHandleType handleType, unsigned long long flags)
{
    flush(&api->cause, ALL_STREAMS);

    CUresult result = real(handle, dptr, size, handleType, flags);

    if (result == CUDA_SUCCESS)
        sharing_add(dptr, size, NULL);
    return result;
}

CUresult on_cuExternalMemoryGetMappedBuffer(struct api *api,
                                            PFN_cuExternalMemoryGetMappedBuffer_v10000 real,
                                            CUdeviceptr_v2 *devPtr, CUexternalMemory extMem,
                                            const CUDA_EXTERNAL_MEMORY_BUFFER_DESC_v1 *bufferDesc)
{
    flush(&api->cause, ALL_STREAMS);

    CUresult result = real(devPtr, extMem, bufferDesc);

    if (result == CUDA_SUCCESS)
        sharing_add(*devPtr, bufferDesc->size, driver_current_context());
    return result;
}

static void note_access(CUdeviceptr base, size_t size, const CUmemAccessDesc *access)
{
    if (access->flags == CU_MEM_ACCESS_FLAGS_PROT_NONE)
        return;
    if (access->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
        driver_pointer_attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, base) == CU_MEMORYTYPE_HOST)
        sharing_add(base, size, NULL);
    else if ((int)driver_pointer_attribute(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, base) !=
             access->location.id)
        sharing_extend_to_all("cuMemSetAccess for a peer");
}

CUresult on_cuMemSetAccess(struct api *api, PFN_cuMemSetAccess_v10020 real, CUdeviceptr_v2 ptr,
                           size_t size, const CUmemAccessDesc_v1 *desc, size_t count)
{
    flush(&api->cause, ALL_STREAMS);

    CUresult result = real(ptr, size, desc, count);

    for (size_t i = 0; result == CUDA_SUCCESS && i < count; i++)
        note_access(ptr, size, &desc[i]);
    return result;
}
