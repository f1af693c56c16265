/* The functions of future.h. */
#include "tests/sim/stream.h"

CUresult sim_cuStreamProbe(CUstream stream, long a, long b, long c, long d, long e, long f, long g,
                           long h, double p, double q, double r, double s, double t, double u,
                           double v, double w, double x, float y, struct stream_probe *probe)
{
    const long integers[] = {a, b, c, d, e, f, g, h};
    const double reals[] = {p, q, r, s, t, u, v, w, x, y};
    TRY(stream_resolve(&stream));
    *probe = (struct stream_probe){.submitted = stream->submitted};
    for (size_t i = 0; i < LENGTH(integers); i++)
        probe->digest = 2 * probe->digest + (double)integers[i];
    for (size_t i = 0; i < LENGTH(reals); i++)
        probe->digest = 2 * probe->digest + reals[i];
    return CUDA_SUCCESS;
}

CUresult sim_cuMemsetD32Async_v2(CUstream stream, size_t count, unsigned value, CUdeviceptr to)
{
    return sim_cuMemsetD32Async(to, value, count, stream);
}

CUresult sim_cuStreamDestroy_v3(CUstream stream)
{
    return sim_cuStreamDestroy_v2(stream);
}

CUresult sim_cuStreamBeginCaptureToFile(CUstream stream)
{
    return sim_cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

CUresult sim_cuGraphExecKernelNodeSetParams_v3(CUgraphExec exec, CUgraphNode node,
                                               const CUDA_KERNEL_NODE_PARAMS *request)
{
    return sim_cuGraphExecKernelNodeSetParams_v2(exec, node, request);
}

/* It captures to a new graph, and leaves the given one as it is. */
CUresult sim_cuStreamBeginRecaptureToGraph(CUstream stream, CUstreamCaptureMode mode, CUgraph graph,
                                           CUgraphRecaptureCallback callback, void *data)
{
    (void)callback, (void)data;
    REQUIRE_GRAPH(graph, GRAPH);
    return sim_cuStreamBeginCapture_v2(stream, mode);
}
