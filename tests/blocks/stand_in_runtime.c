/* As much of the CUDA runtime as PyTorch's allocator calls, on top of the simulated driver, where
 * the real one cannot start. The two APIs agree on the values of all the results that occur. */
#include <cuda.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

CUresult cudaGetDeviceCount(int *count)
{
    CUresult result = cuInit(0);

    return result ? result : cuDeviceGetCount(count);
}

CUresult cudaGetDevice(int *device)
{
    *device = 0;
    return CUDA_SUCCESS;
}

CUresult cudaSetDevice(int device)
{
    return device == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

/* The struct differs between versions, but in each the amount of memory follows these members. */
struct properties {
    char name[256];
    char uuid[16];
    char luid[8];
    unsigned luid_mask;
    size_t memory;
};

CUresult cudaGetDeviceProperties(struct properties *properties, int device)
{
    *properties = (struct properties){.name = "simulated"};
    return cuDeviceTotalMem(&properties->memory, device);
}

CUresult cudaGetDeviceProperties_v2(struct properties *properties, int device)
{
    return cudaGetDeviceProperties(properties, device);
}

CUresult cudaGetLastError(void)
{
    return CUDA_SUCCESS;
}

CUresult cudaDriverGetVersion(int *version)
{
    return cuDriverGetVersion(version);
}

CUresult cudaMalloc(CUdeviceptr *base, size_t size)
{
    return cuMemAlloc(base, size);
}

CUresult cudaFree(CUdeviceptr base)
{
    return cuMemFree(base);
}

CUresult cudaMemGetInfo(size_t *available, size_t *total)
{
    return cuMemGetInfo(available, total);
}

CUresult cudaDeviceSynchronize(void)
{
    return cuCtxSynchronize();
}

CUresult cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
    *least = 0;
    *greatest = -1;
    return CUDA_SUCCESS;
}

CUresult cudaStreamSynchronize(CUstream stream)
{
    return cuStreamSynchronize(stream);
}

/* The allocator asks about PyTorch's current stream, which the tests do not set. */
CUresult cudaStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    (void)stream;
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cudaThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    return cuThreadExchangeStreamCaptureMode(mode);
}

static CUresult unsupported(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

/* PyTorch insists on some functions that the simulated driver lacks, but calls only one: 2.16
 * asks for the driver's log, which it can do without. */
CUresult cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version,
                                          cuuint64_t flags, CUdriverProcAddressQueryResult *status)
{
    if (cuGetProcAddress(name, function, (int)version, flags, NULL) != CUDA_SUCCESS || !*function)
        *function =
            strcmp(name, "cuLogsRegisterCallback") == 0 ? (void *)unsupported : (void *)abort;
    *status = CU_GET_PROC_ADDRESS_SUCCESS;
    return CUDA_SUCCESS;
}
