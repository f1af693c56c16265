/* Functions that CUDA 13.0 does not know: two real ones, and invented ones that cgshim cannot know
 * either. The latter are served from SIM_DRIVER_VERSION=13020 on. */
#pragma once

#include <cuda.h>

#define FUTURE_VERSION 13020

#if CUDA_VERSION < 13030
typedef CUresult (*CUgraphRecaptureCallback)(void);
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
CUresult cuStreamBeginRecaptureToGraph(CUstream stream, CUstreamCaptureMode mode, CUgraph graph,
                                       CUgraphRecaptureCallback callback, void *data);
#endif
#if CUDA_VERSION < 13040
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
CUresult cuGraphNodeSetParams_v2(CUgraphNode node, CUgraphNodeParams *params);
#endif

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

/* A new way to begin a capture. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
CUresult cuStreamBeginCaptureToFile(CUstream stream);

/* A new way to change a graph. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
CUresult cuGraphExecKernelNodeSetParams_v3(CUgraphExec exec, CUgraphNode node,
                                           const CUDA_KERNEL_NODE_PARAMS *request);
