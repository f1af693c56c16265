/* Two invented functions that CUDA 13.0 does not know, served under SIM_DRIVER_VERSION=13020. */
#pragma once

#include <cuda.h>

#define FUTURE_VERSION 13020

struct stream_probe {
    double digest;                /* of the 18 numbers, in order */
    unsigned long long submitted; /* operations that the stream has been given so far */
};

/* A new name, with more integers and more floats than fit in registers. */
CUresult cuStreamProbe(CUstream stream, long, long, long, long, long, long, long, long, double,
                       double, double, double, double, double, double, double, double, float,
                       struct stream_probe *probe);

/* A new ABI for a known name. */
CUresult cuMemsetD32Async_v2(CUstream stream, size_t count, unsigned value, CUdeviceptr to);
