/* The calls that take a node of any type. They serve kernels, memsets, copies and events. */
#include "tests/sim/graph.h"

/* The newer structs begin as the older ones do. */
#define OLDER(type, newer) ((const type *)memcpy(&(type){0}, &(newer), sizeof(type)))

static CUresult add_event_node(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                               size_t count, enum op_type type, CUevent event)
{
    REQUIRE_GRAPH(event, EVENT);
    struct op *op = op_create(type, 0);
    op->event = event;
    return graph_add(node, graph, dependencies, count, op);
}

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
    if (params->type == CU_GRAPH_NODE_TYPE_EVENT_RECORD)
        return add_event_node(node, graph, dependencies, count, OP_RECORD_EVENT,
                              params->eventRecord.event);
    if (params->type == CU_GRAPH_NODE_TYPE_WAIT_EVENT)
        return add_event_node(node, graph, dependencies, count, OP_WAIT_EVENT,
                              params->eventWait.event);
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
