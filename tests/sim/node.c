/* Adding each type of node, and reading and changing its parameters. */
#include "tests/sim/graph.h"
#include "tests/sim/heap.h"

#define REQUIRE_NODE(node, op_type) \
    REQUIRE(object_is(node, NODE) && (node)->op->type == (op_type), CUDA_ERROR_INVALID_VALUE)

CUresult sim_cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type)
{
    static const CUgraphNodeType types[] = {
        [OP_EMPTY] = CU_GRAPH_NODE_TYPE_EMPTY,
        [OP_KERNEL] = CU_GRAPH_NODE_TYPE_KERNEL,
        [OP_MEMSET] = CU_GRAPH_NODE_TYPE_MEMSET,
        [OP_COPY] = CU_GRAPH_NODE_TYPE_MEMCPY,
        [OP_HOST] = CU_GRAPH_NODE_TYPE_HOST,
        [OP_ALLOCATE] = CU_GRAPH_NODE_TYPE_MEM_ALLOC,
        [OP_FREE] = CU_GRAPH_NODE_TYPE_MEM_FREE,
        [OP_RECORD_EVENT] = CU_GRAPH_NODE_TYPE_EVENT_RECORD,
        [OP_WAIT_EVENT] = CU_GRAPH_NODE_TYPE_WAIT_EVENT,
        [OP_WRITE_VALUE] = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
        [OP_WAIT_VALUE] = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
    };
    REQUIRE_GRAPH(node, NODE);
    *type = node->child ? CU_GRAPH_NODE_TYPE_GRAPH : types[node->op->type];
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphAddEmptyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                 size_t count)
{
    return graph_add(node, graph, dependencies, count, op_create(OP_EMPTY, 0));
}

CUresult sim_cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *child)
{
    REQUIRE(object_is(node, NODE) && node->child, CUDA_ERROR_INVALID_VALUE);
    *child = node->child;
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph graph,
                                     const CUgraphNode *dependencies, size_t count,
                                     const CUDA_KERNEL_NODE_PARAMS *request)
{
    struct op *op;
    TRY(op_from_kernel_node(&op, request, NULL));
    return graph_add(node, graph, dependencies, count, op);
}

CUresult sim_cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *answer)
{
    REQUIRE_NODE(node, OP_KERNEL);
    const struct kernel_op *kernel = &node->op->kernel;
    if (!node->parameters)
        node->parameters = must_allocate(kernel->code->parameter_count * sizeof(void *));
    for (size_t i = 0; i < kernel->code->parameter_count; i++)
        node->parameters[i] = node->op->data + kernel->code->parameters[i].offset;
    *answer = (CUDA_KERNEL_NODE_PARAMS){
        .func = kernel->function,
        .gridDimX = kernel->shape.grid[0],
        .gridDimY = kernel->shape.grid[1],
        .gridDimZ = kernel->shape.grid[2],
        .blockDimX = kernel->shape.block[0],
        .blockDimY = kernel->shape.block[1],
        .blockDimZ = kernel->shape.block[2],
        .sharedMemBytes = kernel->shape.shared_bytes,
        .kernelParams = node->parameters,
    };
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphKernelNodeSetParams_v2(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *request)
{
    REQUIRE_NODE(node, OP_KERNEL);
    struct op *op;
    TRY(op_from_kernel_node(&op, request, node->op));
    op_replace(&node->op, op);
    free(node->parameters);
    node->parameters = NULL;
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID id,
                                           const CUkernelNodeAttrValue *value)
{
    REQUIRE_NODE(node, OP_KERNEL);
    struct op *op;
    TRY(op_with_attribute(&op, node->op, &(CUlaunchAttribute){.id = id, .value = *value}));
    op_replace(&node->op, op);
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphAddMemsetNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                  size_t count, const CUDA_MEMSET_NODE_PARAMS *request,
                                  CUcontext context)
{
    REQUIRE(object_is(context, CONTEXT), CUDA_ERROR_INVALID_CONTEXT);
    struct op *op;
    TRY(op_from_memset(&op, request));
    return graph_add(node, graph, dependencies, count, op);
}

CUresult sim_cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS *answer)
{
    REQUIRE_NODE(node, OP_MEMSET);
    *answer = node->op->memset;
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *request)
{
    REQUIRE_NODE(node, OP_MEMSET);
    struct op *op;
    TRY(op_from_memset(&op, request));
    op_replace(&node->op, op);
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphAddMemcpyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                  size_t count, const CUDA_MEMCPY3D *request, CUcontext context)
{
    REQUIRE(object_is(context, CONTEXT), CUDA_ERROR_INVALID_CONTEXT);
    struct op *op;
    TRY(op_from_copy_node(&op, request));
    return graph_add(node, graph, dependencies, count, op);
}

CUresult sim_cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D *answer)
{
    REQUIRE_NODE(node, OP_COPY);
    const struct copy_op *copy = &node->op->copy;
    *answer = (CUDA_MEMCPY3D){
        .srcMemoryType = copy->from_pageable ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
        .srcHost = copy->from_pageable ? host_view(copy->from) : NULL,
        .srcDevice = copy->from_pageable ? 0 : copy->from,
        .dstMemoryType = copy->to_pageable ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
        .dstHost = copy->to_pageable ? host_view(copy->to) : NULL,
        .dstDevice = copy->to_pageable ? 0 : copy->to,
        .WidthInBytes = copy->bytes,
        .Height = 1,
        .Depth = 1,
    };
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D *request)
{
    REQUIRE_NODE(node, OP_COPY);
    struct op *op;
    TRY(op_from_copy_node(&op, request));
    op_replace(&node->op, op);
    return CUDA_SUCCESS;
}

CUresult graph_allocate(struct op **op, CUcontext context, size_t bytes)
{
    struct block *block;
    TRY(heap_allocate(&block, context, BLOCK_GRAPH, bytes));
    block->dormant = true;
    *op = op_create(OP_ALLOCATE, 0);
    (*op)->block = block->base;
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphAddMemAllocNode(CUgraphNode *node, CUgraph graph,
                                    const CUgraphNode *dependencies, size_t count,
                                    CUDA_MEM_ALLOC_NODE_PARAMS *request)
{
    CUcontext context;
    struct op *op;
    TRY(context_current(&context));
    TRY(graph_allocate(&op, context, request->bytesize));
    request->dptr = op->block;
    return graph_add(node, graph, dependencies, count, op);
}

CUresult sim_cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS *answer)
{
    REQUIRE_NODE(node, OP_ALLOCATE);
    const struct block *block = heap_find(node->op->block);
    *answer = (CUDA_MEM_ALLOC_NODE_PARAMS){
        .poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
        .poolProps.location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = block->device},
        .bytesize = block->size,
        .dptr = block->base,
    };
    return CUDA_SUCCESS;
}

CUresult graph_free(struct op **op, CUdeviceptr address)
{
    const struct block *block = heap_find(address);
    REQUIRE(block && block->kind == BLOCK_GRAPH && block->base == address,
            CUDA_ERROR_INVALID_VALUE);
    *op = op_create(OP_FREE, 0);
    (*op)->block = address;
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphAddMemFreeNode(CUgraphNode *node, CUgraph graph,
                                   const CUgraphNode *dependencies, size_t count,
                                   CUdeviceptr address)
{
    struct op *op;
    TRY(graph_free(&op, address));
    return graph_add(node, graph, dependencies, count, op);
}

CUresult sim_cuGraphMemFreeNodeGetParams(CUgraphNode node, CUdeviceptr *address)
{
    REQUIRE_NODE(node, OP_FREE);
    *address = node->op->block;
    return CUDA_SUCCESS;
}
