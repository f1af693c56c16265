/* The prototypes that wrappers need of functions newer than CUDA 13.0, whose headers suffice to
 * build. A pointer to a newer type is only passed on, so it is a void pointer here. */
#pragma once

#include <cuda.h>

typedef CUresult (*newer_cuFabricCpyBatchAsync_v13050)(size_t count, void *copies,
                                                       unsigned long long flags, CUstream hStream);
typedef CUresult (*newer_cuGraphAddNode_v13040)(CUgraphNode *node, CUgraph graph,
                                                const CUgraphNode *dependencies,
                                                const CUgraphEdgeData *edges, size_t count,
                                                CUgraphNodeParams *params);
typedef CUresult (*newer_cuGraphNodeSetParams_v13040)(CUgraphNode node, CUgraphNodeParams *params);
typedef CUresult (*newer_cuLaunchHostFunc_v13010)(CUstream hStream, CUhostFn function,
                                                  void *userData, unsigned int syncMode);
typedef CUresult (*newer_cuMemcpy3DWithAttributesAsync_v13020)(void *copy, unsigned long long flags,
                                                               CUstream hStream);
typedef CUresult (*newer_cuMemcpyWithAttributesAsync_v13020)(CUdeviceptr to, CUdeviceptr from,
                                                             size_t size, void *attributes,
                                                             CUstream hStream);
typedef CUresult (*newer_cuStreamBeginCaptureToCig_v13010)(CUstream hStream, void *params);
typedef CUresult (*newer_cuStreamBeginRecaptureToGraph_v13030)(CUstream hStream,
                                                               CUstreamCaptureMode mode,
                                                               CUgraph hGraph, void *callback,
                                                               void *userData);
typedef CUresult (*newer_cuStreamEndCaptureToCig_v13010)(CUstream hStream);
