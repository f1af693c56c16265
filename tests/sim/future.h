/* Invented functions that CUDA 13.0 does not know, served under SIM_DRIVER_VERSION=13020. */
#pragma once

#include <cuda.h>

#define FUTURE_VERSION 13020

struct stream_probe {
    double digest;                /* of the 18 numbers, in order */
    unsigned long long submitted; /* operations that the stream has been given so far */
};

/* A new name, with more integers and more floats than fit in registers. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): entry.c numbers them
CUresult cuStreamProbe(CUstream stream, long a, long b, long c, long d, long e, long f, long g,
                       long h, double p, double q, double r, double s, double t, double u, double v,
                       double w, double x, float y, struct stream_probe *probe);

/* A new ABI for a known name. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
CUresult cuMemsetD32Async_v2(CUstream stream, size_t count, unsigned value, CUdeviceptr to);

/* The same for a function whose meaning cgshim depends on. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
CUresult cuStreamDestroy_v3(CUstream stream);
