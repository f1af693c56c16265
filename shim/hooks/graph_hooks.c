/* The calls that build, instantiate and update the program's own graphs: each tells the audit. */
#include <string.h>

#include "shim/diagnose/audit.h"
#include "shim/hooks/calls.h"

static CUresult node_given(CUresult result, const CUgraphNode *node)
{
    if (result == CUDA_SUCCESS)
        audit_note_node(*node);
    return result;
}

CUresult on_cuGraphAddKernelNode(struct api *api, PFN_cuGraphAddKernelNode_v10000 real,
                                 CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                 size_t count, const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
    (void)api;
    return node_given(real(node, graph, dependencies, count, params), node);
}

CUresult on_cuGraphAddKernelNode_v2(struct api *api, PFN_cuGraphAddKernelNode_v12000 real,
                                    CUgraphNode *node, CUgraph graph,
                                    const CUgraphNode *dependencies, size_t count,
                                    const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
    (void)api;
    return node_given(real(node, graph, dependencies, count, params), node);
}

CUresult on_cuGraphAddMemcpyNode(struct api *api, PFN_cuGraphAddMemcpyNode_v10000 real,
                                 CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                 size_t count, const CUDA_MEMCPY3D *params, CUcontext context)
{
    (void)api;
    return node_given(real(node, graph, dependencies, count, params, context), node);
}

CUresult on_cuGraphAddMemsetNode(struct api *api, PFN_cuGraphAddMemsetNode_v10000 real,
                                 CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                 size_t count, const CUDA_MEMSET_NODE_PARAMS *params,
                                 CUcontext context)
{
    (void)api;
    return node_given(real(node, graph, dependencies, count, params, context), node);
}

CUresult on_cuGraphAddMemAllocNode(struct api *api, PFN_cuGraphAddMemAllocNode_v11040 real,
                                   CUgraphNode *node, CUgraph graph,
                                   const CUgraphNode *dependencies, size_t count,
                                   CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
    (void)api;
    return node_given(real(node, graph, dependencies, count, params), node);
}

CUresult on_cuGraphAddNode(struct api *api, PFN_cuGraphAddNode_v12020 real, CUgraphNode *node,
                           CUgraph graph, const CUgraphNode *dependencies, size_t count,
                           CUgraphNodeParams *params)
{
    (void)api;
    return node_given(real(node, graph, dependencies, count, params), node);
}

CUresult on_cuGraphAddNode_v2(struct api *api, PFN_cuGraphAddNode_v12030 real, CUgraphNode *node,
                              CUgraph graph, const CUgraphNode *dependencies,
                              const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *params)
{
    (void)api;
    return node_given(real(node, graph, dependencies, edges, count, params), node);
}

CUresult on_cuGraphKernelNodeSetParams(struct api *api, PFN_cuGraphKernelNodeSetParams_v10000 real,
                                       CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
    (void)api;
    return node_given(real(node, params), &node);
}

CUresult on_cuGraphKernelNodeSetParams_v2(struct api *api,
                                          PFN_cuGraphKernelNodeSetParams_v12000 real,
                                          CUgraphNode node,
                                          const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
    (void)api;
    return node_given(real(node, params), &node);
}

CUresult on_cuGraphMemcpyNodeSetParams(struct api *api, PFN_cuGraphMemcpyNodeSetParams_v10000 real,
                                       CUgraphNode node, const CUDA_MEMCPY3D *params)
{
    (void)api;
    return node_given(real(node, params), &node);
}

CUresult on_cuGraphMemsetNodeSetParams(struct api *api, PFN_cuGraphMemsetNodeSetParams_v10000 real,
                                       CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *params)
{
    (void)api;
    return node_given(real(node, params), &node);
}

CUresult on_cuGraphNodeSetParams(struct api *api, PFN_cuGraphNodeSetParams_v12020 real,
                                 CUgraphNode node, CUgraphNodeParams *params)
{
    (void)api;
    return node_given(real(node, params), &node);
}

static CUresult instantiated(CUresult result, const CUgraphExec *exec, CUgraph graph)
{
    if (result == CUDA_SUCCESS)
        audit_instantiate(*exec, graph);
    return result;
}

CUresult on_cuGraphInstantiate(struct api *api, PFN_cuGraphInstantiate_v10000 real,
                               CUgraphExec *exec, CUgraph graph, CUgraphNode *error_node, char *log,
                               size_t log_size)
{
    CUresult result;

    CALLS_ALLOCATE(result, api, NULL, real(exec, graph, error_node, log, log_size));
    return instantiated(result, exec, graph);
}

CUresult on_cuGraphInstantiateWithFlags(struct api *api,
                                        PFN_cuGraphInstantiateWithFlags_v11040 real,
                                        CUgraphExec *exec, CUgraph graph, unsigned long long flags)
{
    CUresult result;

    CALLS_ALLOCATE(result, api, NULL, real(exec, graph, flags));
    return instantiated(result, exec, graph);
}

CUresult on_cuGraphInstantiateWithParams(struct api *api,
                                         PFN_cuGraphInstantiateWithParams_v12000 real,
                                         CUgraphExec *exec, CUgraph graph,
                                         CUDA_GRAPH_INSTANTIATE_PARAMS *params)
{
    CUresult result;

    CALLS_ALLOCATE(result, api, NULL, real(exec, graph, params));
    return instantiated(result, exec, graph);
}

static CUresult updated(CUresult result, CUgraphExec exec, CUgraph graph)
{
    if (result == CUDA_SUCCESS)
        audit_update(exec, graph);
    return result;
}

CUresult on_cuGraphExecUpdate(struct api *api, PFN_cuGraphExecUpdate_v10020 real, CUgraphExec exec,
                              CUgraph graph, CUgraphNode *error_node,
                              CUgraphExecUpdateResult *outcome)
{
    (void)api;
    return updated(real(exec, graph, error_node, outcome), exec, graph);
}

CUresult on_cuGraphExecUpdate_v2(struct api *api, PFN_cuGraphExecUpdate_v12000 real,
                                 CUgraphExec exec, CUgraph graph,
                                 CUgraphExecUpdateResultInfo *outcome)
{
    (void)api;
    return updated(real(exec, graph, outcome), exec, graph);
}

/* `params` is laid out like the start of its type's member of CUgraphNodeParams. */
static CUresult node_updated(CUresult result, CUgraphExec exec, CUgraphNode node,
                             CUgraphNodeType type, const void *params, size_t size)
{
    CUgraphNodeParams general = {.type = type};

    if (result != CUDA_SUCCESS)
        return result;
    memcpy(type == CU_GRAPH_NODE_TYPE_MEMCPY ? (void *)&general.memcpy.copyParams
                                             : general.reserved1,
           params, size);
    audit_update_node(exec, node, &general);
    return result;
}

CUresult on_cuGraphExecKernelNodeSetParams(struct api *api,
                                           PFN_cuGraphExecKernelNodeSetParams_v10010 real,
                                           CUgraphExec exec, CUgraphNode node,
                                           const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
    (void)api;
    return node_updated(real(exec, node, params), exec, node, CU_GRAPH_NODE_TYPE_KERNEL, params,
                        sizeof *params);
}

CUresult on_cuGraphExecKernelNodeSetParams_v2(struct api *api,
                                              PFN_cuGraphExecKernelNodeSetParams_v12000 real,
                                              CUgraphExec exec, CUgraphNode node,
                                              const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
    (void)api;
    return node_updated(real(exec, node, params), exec, node, CU_GRAPH_NODE_TYPE_KERNEL, params,
                        sizeof *params);
}

CUresult on_cuGraphExecMemcpyNodeSetParams(struct api *api,
                                           PFN_cuGraphExecMemcpyNodeSetParams_v10020 real,
                                           CUgraphExec exec, CUgraphNode node,
                                           const CUDA_MEMCPY3D *params, CUcontext context)
{
    (void)api;
    return node_updated(real(exec, node, params, context), exec, node, CU_GRAPH_NODE_TYPE_MEMCPY,
                        params, sizeof *params);
}

CUresult on_cuGraphExecMemsetNodeSetParams(struct api *api,
                                           PFN_cuGraphExecMemsetNodeSetParams_v10020 real,
                                           CUgraphExec exec, CUgraphNode node,
                                           const CUDA_MEMSET_NODE_PARAMS *params, CUcontext context)
{
    (void)api;
    return node_updated(real(exec, node, params, context), exec, node, CU_GRAPH_NODE_TYPE_MEMSET,
                        params, sizeof *params);
}

CUresult on_cuGraphExecChildGraphNodeSetParams(struct api *api,
                                               PFN_cuGraphExecChildGraphNodeSetParams_v11010 real,
                                               CUgraphExec exec, CUgraphNode node, CUgraph child)
{
    (void)api;
    return node_updated(real(exec, node, child), exec, node, CU_GRAPH_NODE_TYPE_GRAPH, &child,
                        sizeof(CUgraph));
}

CUresult on_cuGraphExecNodeSetParams(struct api *api, PFN_cuGraphExecNodeSetParams_v12020 real,
                                     CUgraphExec exec, CUgraphNode node, CUgraphNodeParams *params)
{
    (void)api;
    CUresult result = real(exec, node, params);

    if (result == CUDA_SUCCESS)
        audit_update_node(exec, node, params);
    return result;
}

CUresult on_cuGraphNodeSetEnabled(struct api *api, PFN_cuGraphNodeSetEnabled_v11060 real,
                                  CUgraphExec exec, CUgraphNode node, unsigned enabled)
{
    (void)api;
    CUresult result = real(exec, node, enabled);

    if (result == CUDA_SUCCESS)
        audit_enable_node(exec, node, enabled != 0);
    return result;
}

CUresult on_cuGraphExecDestroy(struct api *api, PFN_cuGraphExecDestroy_v10000 real,
                               CUgraphExec exec)
{
    (void)api;
    audit_forget(exec);
    return real(exec);
}
