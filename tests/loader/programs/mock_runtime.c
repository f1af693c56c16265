#include "tests/loader/programs/mock_runtime.h"

static int last_error;
static unsigned launches;

static int keep(CUresult result)
{
    if (result != CUDA_SUCCESS)
        last_error = (int)result;
    return (int)result;
}

int cudaLaunchKernel(const void *kernel, struct dim3 grid, struct dim3 block, void **args,
                     size_t shared_bytes, CUstream stream)
{
    launches++;
    return keep(cuLaunchKernel(*(const CUfunction *)kernel, grid.x, grid.y, grid.z, block.x,
                               block.y, block.z, (unsigned)shared_bytes, stream, args, NULL));
}

int cudaGetDevice(int *device)
{
    return keep(cuCtxGetDevice(device));
}

int cudaGetLastError(void)
{
    int error = last_error;

    last_error = 0;
    return error;
}

unsigned mock_runtime_launches(void)
{
    return launches;
}
