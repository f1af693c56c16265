// Error checks, device arrays, checksums and a clock, for programs in CUDA C.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <cuda_runtime.h>
#include <vector>

#define CHECK(call) check(call, #call)

inline void check(cudaError_t error, const char *call)
{
    if (error == cudaSuccess)
        return;
    fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(error));
    exit(EXIT_FAILURE);
}

template <typename T> T *device_zeros(size_t count)
{
    T *array;
    CHECK(cudaMalloc(&array, count * sizeof(T)));
    CHECK(cudaMemset(array, 0, count * sizeof(T)));
    return array;
}

// FNV-1a over every byte, once the device has finished with them.
template <typename T> unsigned long long device_checksum(const T *array, size_t count)
{
    std::vector<unsigned char> bytes(count * sizeof(T));
    CHECK(cudaMemcpy(bytes.data(), array, bytes.size(), cudaMemcpyDeviceToHost));
    uint64_t hash = 0xcbf29ce484222325;
    for (unsigned char byte : bytes)
        hash = (hash ^ byte) * 0x100000001b3;
    return hash;
}

inline double seconds(clockid_t clock = CLOCK_MONOTONIC)
{
    timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}
