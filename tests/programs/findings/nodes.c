/* Memset and memcpy nodes, given an address by each call that can. A stale one would touch the
 * freed memory, so these programs are for CGSHIM_AUDIT=error alone. */
#include "tests/programs/findings/findings.h"

enum way {
    ADDED,
    ADDED_AS_ANY_NODE,
    SET_IN_GRAPH,
    SET_IN_EXEC,
    SET_IN_EXEC_AS_ANY_NODE,
    WAYS
};

/* Each typed call takes the older struct, which is how the newer one begins. */
#define AS_MEMSET(params) ((const CUDA_MEMSET_NODE_PARAMS *)&(params)->memset)

static void describe(CUgraphNodeParams *params, CUgraphNodeType type, struct job job,
                     CUdeviceptr buffer)
{
    memset(params, 0, sizeof *params);
    params->type = type;
    if (type == CU_GRAPH_NODE_TYPE_MEMSET) {
        params->memset = (CUDA_MEMSET_NODE_PARAMS_v2){
            .dst = buffer, .elementSize = 4, .width = WORDS, .height = 1, .ctx = job.context};
        return;
    }
    params->memcpy.copyCtx = job.context;
    params->memcpy.copyParams = (CUDA_MEMCPY3D){
        .srcMemoryType = CU_MEMORYTYPE_DEVICE,
        .srcDevice = buffer,
        .dstMemoryType = CU_MEMORYTYPE_DEVICE,
        .dstDevice = job.data,
        .WidthInBytes = BYTES,
        .Height = 1,
        .Depth = 1,
    };
}

static CUresult add(CUgraphNode *node, CUgraph graph, const CUgraphNodeParams *params,
                    CUcontext context)
{
    if (params->type == CU_GRAPH_NODE_TYPE_MEMSET)
        return cuGraphAddMemsetNode(node, graph, NULL, 0, AS_MEMSET(params), context);
    return cuGraphAddMemcpyNode(node, graph, NULL, 0, &params->memcpy.copyParams, context);
}

static CUresult set_in_graph(CUgraphNode node, const CUgraphNodeParams *params)
{
    if (params->type == CU_GRAPH_NODE_TYPE_MEMSET)
        return cuGraphMemsetNodeSetParams(node, AS_MEMSET(params));
    return cuGraphMemcpyNodeSetParams(node, &params->memcpy.copyParams);
}

static CUresult set_in_exec(CUgraphExec exec, CUgraphNode node, const CUgraphNodeParams *params,
                            CUcontext context)
{
    if (params->type == CU_GRAPH_NODE_TYPE_MEMSET)
        return cuGraphExecMemsetNodeSetParams(exec, node, AS_MEMSET(params), context);
    return cuGraphExecMemcpyNodeSetParams(exec, node, &params->memcpy.copyParams, context);
}

/* The node ends up with `wanted`. Where that comes by a change, it first had `replaced`. */
static CUgraphExec build(enum way way, CUgraphNodeParams *wanted, const CUgraphNodeParams *replaced,
                         CUcontext context)
{
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec exec;
    CHECK(cuGraphCreate(&graph, 0));
    if (way == ADDED_AS_ANY_NODE)
        CHECK(cuGraphAddNode(&node, graph, NULL, NULL, 0, wanted));
    else
        CHECK(add(&node, graph, way == ADDED ? wanted : replaced, context));
    if (way == SET_IN_GRAPH)
        CHECK(set_in_graph(node, wanted));
    CHECK(cuGraphInstantiateWithParams(&exec, graph, &(CUDA_GRAPH_INSTANTIATE_PARAMS){0}));
    if (way == SET_IN_EXEC)
        CHECK(set_in_exec(exec, node, wanted, context));
    if (way == SET_IN_EXEC_AS_ANY_NODE)
        CHECK(cuGraphExecNodeSetParams(exec, node, wanted));
    return exec;
}

static void try_every_way(CUgraphNodeType type)
{
    struct job job = job_create();
    printf("refused:");
    for (enum way way = 0; way < WAYS; way++) {
        CUdeviceptr old = new_buffer(1);
        CUdeviceptr input = new_buffer(2);
        CUgraphNodeParams replaced;
        CUgraphNodeParams wanted;
        describe(&replaced, type, job, old);
        describe(&wanted, type, job, input);
        CUgraphExec exec = build(way, &wanted, &replaced, job.context);
        CHECK(cuMemFree(old));
        CHECK(cuGraphLaunch(exec, job.stream));
        job_sync(job);
        CHECK(cuMemFree(input));
        printf(" %d", cuGraphLaunch(exec, job.stream) == CUDA_ERROR_INVALID_VALUE);
    }
    printf("\n");
}

void nodes_memset(void)
{
    try_every_way(CU_GRAPH_NODE_TYPE_MEMSET);
}

void nodes_memcpy(void)
{
    try_every_way(CU_GRAPH_NODE_TYPE_MEMCPY);
}
