/* Memory that processes share. */
#include "tests/sim/sim.h"

CUresult sim_cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address)
{
    (void)address;
    *handle = (CUipcMemHandle){0};
    return CUDA_SUCCESS;
}

CUresult sim_cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    (void)handle, (void)flags;
    *address = 0;
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult sim_cuIpcCloseMemHandle(CUdeviceptr address)
{
    (void)address;
    return CUDA_ERROR_NOT_SUPPORTED;
}
