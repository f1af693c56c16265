/* Reads the nodes of the program's graphs through the driver. */
#include "shim/diagnose/audit_nodes.h"

#include <stdlib.h>

#include "shim/diagnose/audit_binding.h"
#include "shim/state/args.h"
#include "shim/state/driver.h"
#include "shim/state/kernels.h"
#include "shim/state/registry.h"

enum {
    MAX_NESTING = 32,
    SOURCE = 1, /* among the operands of a copy */
};

static const struct kernel_param OPERANDS[] = {{0, 8}, {8, 8}};
static const struct kernel MEMCPY = {"memcpy", OPERANDS, 2, 16};
static const struct kernel MEMSET = {"memset", OPERANDS, 1, 8};

bool audit_nodes_are_readable(void)
{
    return driver.cuGraphGetNodes && driver.cuGraphNodeGetType &&
           driver.cuGraphKernelNodeGetParams && driver.cuGraphMemcpyNodeGetParams &&
           driver.cuGraphMemsetNodeGetParams && driver.cuGraphMemAllocNodeGetParams &&
           driver.cuGraphChildGraphNodeGetGraph;
}

/* Counts the words that fall among the allocations, and stores them if there is a place to. A
 * copy's source is kept wherever it lies. */
static uint32_t gather(struct word_cursor cursor, uint64_t source_bytes,
                       const struct allocations *allocations, struct audit_pointer *pointers)
{
    struct audit_pointer pointer = {0};
    uint32_t count = 0;

    while (words_next(&cursor, &pointer.place, &pointer.address)) {
        pointer.source_bytes = pointer.place.arg == SOURCE && pointer.address ? source_bytes : 0;
        if (pointer.source_bytes == 0 && !allocations_may_contain(allocations, pointer.address))
            continue;
        if (pointers)
            pointers[count] = pointer;
        count++;
    }
    return count;
}

static struct audit_work work_of_words(struct word_cursor cursor, uint64_t source_bytes)
{
    const struct allocations *allocations = registry_lock();
    uint32_t count = gather(cursor, source_bytes, allocations, NULL);
    struct audit_work work = {cursor.kernel, count ? malloc(count * sizeof *work.pointers) : NULL,
                              0};

    if (work.pointers)
        work.pointer_count = gather(cursor, source_bytes, allocations, work.pointers);
    registry_unlock();
    if (count && !work.pointers)
        audit_forget_given();
    return work;
}

struct audit_work audit_work_of_args(const struct kernel *kernel, const void *args, uint32_t size)
{
    return work_of_words((struct word_cursor){kernel, args, size, 0, 0}, 0);
}

struct audit_work audit_work_of_copy(uint64_t to, uint64_t from, uint64_t bytes)
{
    uint64_t operands[] = {to, [SOURCE] = from};

    return work_of_words(
        (struct word_cursor){&MEMCPY, (const unsigned char *)operands, sizeof operands, 0, 0},
        bytes);
}

struct audit_work audit_work_of_memset(uint64_t to)
{
    return audit_work_of_args(&MEMSET, &to, sizeof to);
}

static struct audit_work work_of_kernel(const CUDA_KERNEL_NODE_PARAMS_v3 *params)
{
    const struct kernel *kernel =
        kernels_find(params->func ? params->func : (CUfunction)params->kern);
    void *args = kernel ? malloc(KERNEL_MAX_ARGS_SIZE) : NULL;
    int size = args ? args_pack_either(kernel, params->kernelParams, params->extra, args) : -1;
    struct audit_work work = {0};

    if (size > 0)
        work = audit_work_of_args(kernel, args, (uint32_t)size);
    else if (size < 0)
        audit_forget_given();
    free(args);
    return work;
}

static uint64_t operand(CUmemorytype type, const void *host, CUdeviceptr device)
{
    if (type == CU_MEMORYTYPE_HOST)
        return (uintptr_t)host;
    return type == CU_MEMORYTYPE_ARRAY ? 0 : device;
}

static struct audit_work work_of_copy(const CUDA_MEMCPY3D *copy)
{
    /* With an offset, the bytes at the source's address need not be among those that are copied. */
    bool starts_at_source = copy->srcXInBytes == 0 && copy->srcY == 0 && copy->srcZ == 0;

    return audit_work_of_copy(operand(copy->dstMemoryType, copy->dstHost, copy->dstDevice),
                              operand(copy->srcMemoryType, copy->srcHost, copy->srcDevice),
                              starts_at_source ? copy->WidthInBytes : 0);
}

struct audit_work audit_work_of_params(const CUgraphNodeParams *params)
{
    switch (params->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return work_of_kernel(&params->kernel);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return work_of_copy(&params->memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return audit_work_of_memset(params->memset.dst);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        registry_note_graph_memory(params->alloc.dptr, params->alloc.bytesize);
        return (struct audit_work){0};
    default:
        return (struct audit_work){0};
    }
}

/* The getters fill older structures, each laid out like the start of its member of the union. */
static CUresult read_params(CUgraphNode node, CUgraphNodeParams *params)
{
    CUresult result = driver.cuGraphNodeGetType(node, &params->type);

    if (result != CUDA_SUCCESS)
        return result;
    switch (params->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return driver.cuGraphKernelNodeGetParams(node, (void *)&params->kernel);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return driver.cuGraphMemcpyNodeGetParams(node, &params->memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return driver.cuGraphMemsetNodeGetParams(node, (void *)&params->memset);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        return driver.cuGraphMemAllocNodeGetParams(node, (void *)&params->alloc);
    case CU_GRAPH_NODE_TYPE_GRAPH:
        return driver.cuGraphChildGraphNodeGetGraph(node, &params->graph.graph);
    default:
        return CUDA_SUCCESS;
    }
}

static CUgraphNodeParams params_of(CUgraphNode node)
{
    CUgraphNodeParams params = {0};

    if (read_params(node, &params) != CUDA_SUCCESS) {
        params.type = CU_GRAPH_NODE_TYPE_EMPTY;
        audit_forget_given();
    }
    return params;
}

struct audit_work audit_work_of_node(CUgraphNode node)
{
    CUgraphNodeParams params = params_of(node);

    return audit_work_of_params(&params);
}

static bool make_room(struct audit_nodes *nodes)
{
    if (nodes->count < nodes->capacity)
        return true;
    uint32_t capacity = 2 * nodes->capacity + 16;
    struct audit_node *all = realloc(nodes->all, capacity * sizeof *all);

    if (!all)
        return false;
    nodes->all = all;
    nodes->capacity = capacity;
    return true;
}

/* NOLINTBEGIN(misc-no-recursion): graphs nest, and MAX_NESTING bounds the depth. */
static bool read_graph(struct audit_nodes *nodes, CUgraph graph, int depth);

static bool read_node(struct audit_nodes *nodes, CUgraphNode handle, int depth)
{
    if (!make_room(nodes))
        return false;
    CUgraphNodeParams params = params_of(handle);
    uint32_t index = nodes->count++;

    nodes->all[index] =
        (struct audit_node){.handle = handle, .work = audit_work_of_params(&params)};
    if (params.type != CU_GRAPH_NODE_TYPE_GRAPH || depth == MAX_NESTING)
        return true;
    bool complete = read_graph(nodes, params.graph.graph, depth + 1);

    nodes->all[index].descendants = nodes->count - index - 1;
    return complete;
}

static bool read_graph(struct audit_nodes *nodes, CUgraph graph, int depth)
{
    size_t count = 0;

    if (driver.cuGraphGetNodes(graph, NULL, &count) != CUDA_SUCCESS)
        return false;
    if (count == 0)
        return true;
    CUgraphNode *handles = malloc(count * sizeof(CUgraphNode));
    bool complete = handles && driver.cuGraphGetNodes(graph, handles, &count) == CUDA_SUCCESS;

    for (size_t i = 0; complete && i < count; i++)
        complete = read_node(nodes, handles[i], depth);
    free(handles);
    return complete;
}
/* NOLINTEND(misc-no-recursion) */

bool audit_nodes_read(struct audit_nodes *nodes, CUgraph graph)
{
    return read_graph(nodes, graph, 0);
}

void audit_nodes_free(struct audit_nodes *nodes)
{
    for (uint32_t i = 0; i < nodes->count; i++)
        free(nodes->all[i].work.pointers);
    free(nodes->all);
    *nodes = (struct audit_nodes){0};
}
