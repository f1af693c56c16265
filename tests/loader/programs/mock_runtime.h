/* A stand-in for a shared CUDA runtime, which cannot start on the simulated driver. A kernel's
 * "address" is that of a CUfunction. */
#pragma once

#include <cuda.h>

struct dim3 {
    unsigned x, y, z;
};

int cudaLaunchKernel(const void *kernel, struct dim3 grid, struct dim3 block, void **args,
                     size_t shared_bytes, CUstream stream);
int cudaGetDevice(int *device);
int cudaGetLastError(void);

/* How many launches have come through it. */
unsigned mock_runtime_launches(void);
