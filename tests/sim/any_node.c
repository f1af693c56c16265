/* The calls that take a node of any type. They serve kernels, memsets and copies. */
#include "tests/sim/sim.h"

/* The newer structs begin as the older ones do. */
#define OLDER(type, newer) ((const type *)memcpy(&(type){0}, &(newer), sizeof(type)))

CUresult sim_cuGraphAddNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                               const CUgraphEdgeData *edges, size_t count,
                               CUgraphNodeParams *params)
{
    REQUIRE(params && !edges, CUDA_ERROR_INVALID_VALUE);
    if (params->type == CU_GRAPH_NODE_TYPE_KERNEL)
        return sim_cuGraphAddKernelNode_v2(node, graph, dependencies, count,
                                           OLDER(CUDA_KERNEL_NODE_PARAMS, params->kernel));
    if (params->type == CU_GRAPH_NODE_TYPE_MEMSET)
        return sim_cuGraphAddMemsetNode(node, graph, dependencies, count,
                                        OLDER(CUDA_MEMSET_NODE_PARAMS, params->memset),
                                        params->memset.ctx);
    REQUIRE(params->type == CU_GRAPH_NODE_TYPE_MEMCPY, CUDA_ERROR_NOT_SUPPORTED);
    return sim_cuGraphAddMemcpyNode(node, graph, dependencies, count, &params->memcpy.copyParams,
                                    params->memcpy.copyCtx);
}

CUresult sim_cuGraphExecNodeSetParams(CUgraphExec exec, CUgraphNode node, CUgraphNodeParams *params)
{
    REQUIRE(params, CUDA_ERROR_INVALID_VALUE);
    if (params->type == CU_GRAPH_NODE_TYPE_KERNEL)
        return sim_cuGraphExecKernelNodeSetParams_v2(
            exec, node, OLDER(CUDA_KERNEL_NODE_PARAMS, params->kernel));
    if (params->type == CU_GRAPH_NODE_TYPE_MEMSET)
        return sim_cuGraphExecMemsetNodeSetParams(
            exec, node, OLDER(CUDA_MEMSET_NODE_PARAMS, params->memset), params->memset.ctx);
    REQUIRE(params->type == CU_GRAPH_NODE_TYPE_MEMCPY, CUDA_ERROR_NOT_SUPPORTED);
    return sim_cuGraphExecMemcpyNodeSetParams(exec, node, &params->memcpy.copyParams,
                                              params->memcpy.copyCtx);
}

CUresult sim_cuGraphNodeSetParams_v2(CUgraphNode node, CUgraphNodeParams *params)
{
    REQUIRE(params && params->type == CU_GRAPH_NODE_TYPE_KERNEL, CUDA_ERROR_NOT_SUPPORTED);
    return sim_cuGraphKernelNodeSetParams_v2(node, OLDER(CUDA_KERNEL_NODE_PARAMS, params->kernel));
}
