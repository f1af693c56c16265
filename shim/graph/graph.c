/* Nodes are added one by one, not captured: a capture of ours would make another thread's
 * cuCtxSynchronize fail. */
#include "shim/graph/graph.h"

#include <stdlib.h>

#include "shim/report/log.h"
#include "shim/state/bypass.h"
#include "shim/state/driver.h"
#include "shim/state/faults.h"
#include "shim/submit/send.h"
#include "shim/submit/submit_lock.h"

/* The driver does not say what a graph costs. These cover what an H100's took of host and device
 * memory together, and our own copy. */
enum {
    GRAPH_BYTES = 128 << 10,
    NODE_BYTES = 12 << 10,
    ARGUMENT_COPIES = 7
};

#define ACCEPTS(function, ...) \
    (!send_has_stopped() && accepted(driver.function(__VA_ARGS__), #function))

static bool accepted(CUresult result, const char *call)
{
    if (faults_check(result) == CUDA_SUCCESS)
        return true;
    log_info("%s gave %s, so a batch is sent one by one", call, driver_error_name(result));
    return false;
}

uint64_t graph_reckon_bytes(const struct batch *batch)
{
    uint64_t bytes = GRAPH_BYTES;

    for (uint32_t i = 0; i < batch->count; i++)
        bytes += NODE_BYTES + (uint64_t)ARGUMENT_COPIES * batch->ops[i]->data_size;
    return bytes;
}

struct graph *graph_draft(const struct batch *batch)
{
    static uint64_t next_id;
    size_t size = sizeof(struct graph) + batch->count * sizeof(struct node);

    for (uint32_t i = 0; i < batch->count; i++)
        size += batch->ops[i]->size;

    struct graph *graph = malloc(size);

    if (!graph)
        return NULL;
    *graph = (struct graph){
        .id = next_id++,
        .context = batch->lane->key.context,
        .stream = batch->lane->key.stream,
        .device = batch->lane->device,
        .bytes = graph_reckon_bytes(batch),
        .has_transfers = batch->launches < batch->count,
        .is_generic = batch->is_generic,
        .count = batch->count,
    };

    unsigned char *shadows = (unsigned char *)(graph->nodes + batch->count);

    for (uint32_t i = 0; i < batch->count; i++) {
        const struct op *op = batch->ops[i];

        memcpy(shadows, op, sizeof *op + op->data_size);
        graph->nodes[i].shadow = (struct op *)shadows;
        if (op->kind == OP_KERNEL)
            graph->nodes[i].as_built.config = op->kernel.config;
        else
            graph->nodes[i].as_built.transfer = op->transfer;
        shadows += op->size;
    }
    return graph;
}

static CUDA_KERNEL_NODE_PARAMS_v3 kernel_params(const struct op *op, struct driver_args *args)
{
    const struct config *config = op->kernel.config;

    send_prepare_args(op, args);
    return (CUDA_KERNEL_NODE_PARAMS_v3){
        .func = config->function,
        .gridDimX = op->kernel.grid[0],
        .gridDimY = op->kernel.grid[1],
        .gridDimZ = op->kernel.grid[2],
        .blockDimX = config->key.block[0],
        .blockDimY = config->key.block[1],
        .blockDimZ = config->key.block[2],
        .sharedMemBytes = op->kernel.shared_bytes,
        .kernelParams = args->params,
        .extra = args->extra,
    };
}

static CUDA_MEMSET_NODE_PARAMS_v2 memset_params(const struct transfer *transfer, CUcontext context)
{
    return (CUDA_MEMSET_NODE_PARAMS_v2){
        .dst = transfer->to,
        .value = (unsigned)transfer->from,
        .elementSize = transfer->element_size,
        .width = transfer->bytes / transfer->element_size,
        .height = 1,
        .ctx = context,
    };
}

static CUDA_MEMCPY3D copy_params(const struct transfer *transfer)
{
    return (CUDA_MEMCPY3D){
        .srcMemoryType = CU_MEMORYTYPE_DEVICE,
        .srcDevice = transfer->from,
        .dstMemoryType = CU_MEMORYTYPE_DEVICE,
        .dstDevice = transfer->to,
        .WidthInBytes = transfer->bytes,
        .Height = 1,
        .Depth = 1,
    };
}

/* `params` may point into `args`. */
static void describe_node(CUgraphNodeParams *params, struct driver_args *args, const struct op *op,
                          CUcontext context)
{
    /* The driver wants every unused byte of the union to be zero. */
    memset(params, 0, sizeof *params);
    if (op->kind == OP_KERNEL) {
        params->type = CU_GRAPH_NODE_TYPE_KERNEL;
        params->kernel = kernel_params(op, args);
    } else if (op->kind == OP_MEMSET) {
        params->type = CU_GRAPH_NODE_TYPE_MEMSET;
        params->memset = memset_params(&op->transfer, context);
    } else {
        params->type = CU_GRAPH_NODE_TYPE_MEMCPY;
        params->memcpy.copyCtx = context;
        params->memcpy.copyParams = copy_params(&op->transfer);
    }
}

static bool set_attributes(const struct node *node)
{
    CUlaunchAttribute list[MAX_ATTRIBUTES];
    unsigned count = attributes_write(&node->shadow->kernel.config->key.attributes, list);

    for (unsigned i = 0; i < count; i++)
        if (list[i].id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
            !ACCEPTS(cuGraphKernelNodeSetAttribute, node->handle, list[i].id, &list[i].value))
            return false;
    return true;
}

static bool add_node(struct graph *graph, struct node *node)
{
    CUgraphNodeParams params;
    struct driver_args args;

    describe_node(&params, &args, node->shadow, graph->context);
    return ACCEPTS(cuGraphAddNode, &node->handle, graph->source, NULL, NULL, 0, &params) &&
           (node->shadow->kind != OP_KERNEL || set_attributes(node));
}

/* A programmatic launch may overlap the kernel before it. In a graph that is a kind of edge. */
static bool add_edge(struct graph *graph, const struct node *from, const struct node *to)
{
    CUgraphEdgeData edge = {0};

    if (from->shadow->kind == OP_KERNEL && to->shadow->kind == OP_KERNEL &&
        attributes_have(&to->shadow->kernel.config->key.attributes,
                        CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)) {
        edge.type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
        edge.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC;
    }
    return ACCEPTS(cuGraphAddDependencies, graph->source, &from->handle, &to->handle, &edge, 1);
}

/* Otherwise the first launch would do it, when the GPU may be busy. An upload is work in a stream,
 * and in one of the program's it would make that look busy straight after a sync. */
static bool upload(const struct graph *graph)
{
    CUstream stream;

    if (!ACCEPTS(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING))
        return false;

    bool is_queued = ACCEPTS(cuGraphUpload, graph->exec, stream);

    driver.cuStreamDestroy(stream);
    return is_queued;
}

bool graph_build(struct graph *graph)
{
    CUgraph source;
    CUgraphExec exec;

    if (submit_lock_bind(graph->context) != CUDA_SUCCESS || !ACCEPTS(cuGraphCreate, &source, 0))
        return false;
    graph->source = source;
    for (uint32_t i = 0; i < graph->count; i++) {
        struct node *node = &graph->nodes[i];

        if (!add_node(graph, node) || (i > 0 && !add_edge(graph, node - 1, node)))
            return false;
    }
    if (!ACCEPTS(cuGraphInstantiateWithFlags, &exec, source, 0))
        return false;
    graph->exec = exec;
    return upload(graph);
}

/* Unless this thread's capture mode is relaxed, destroying spoils a capture of the program's. */
static void destroy_handles(const struct graph *graph)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    bool is_relaxed = driver.cuThreadExchangeStreamCaptureMode(&mode) == CUDA_SUCCESS;

    if (!is_relaxed && bypass_is_capturing())
        return;
    submit_lock_bind(graph->context);
    if (graph->exec)
        driver.cuGraphExecDestroy(graph->exec);
    driver.cuGraphDestroy(graph->source);
    if (is_relaxed)
        driver.cuThreadExchangeStreamCaptureMode(&mode);
}

void graph_destroy(struct graph *graph)
{
    if (graph->source && !send_has_stopped())
        destroy_handles(graph);
    free(graph);
}

static bool node_fits(const struct op *held, const struct op *op, bool is_generic)
{
    if (held->kind != op->kind)
        return false;
    if (op->kind != OP_KERNEL)
        return held->transfer.element_size == op->transfer.element_size;
    return is_generic ? configs_share_form(held->kernel.config, op->kernel.config)
                      : configs_share_family(held->kernel.config, op->kernel.config);
}

bool graph_fits(const struct graph *graph, const struct batch *batch)
{
    if (graph->count != batch->count || graph->is_generic != batch->is_generic ||
        graph->stream != batch->lane->key.stream || graph->context != batch->lane->key.context)
        return false;
    for (uint32_t i = 0; i < batch->count; i++)
        if (!node_fits(graph->nodes[i].shadow, batch->ops[i], graph->is_generic))
            return false;
    return true;
}

static bool patch_node(struct graph *graph, CUgraphNode node, const struct op *op)
{
    CUgraphNodeParams params;
    struct driver_args args;

    describe_node(&params, &args, op, graph->context);
    return ACCEPTS(cuGraphExecNodeSetParams, graph->exec, node, &params);
}

bool graph_replay(struct graph *graph, const struct batch *batch, uint32_t *patched)
{
    *patched = 0;
    if (submit_lock_bind(graph->context) != CUDA_SUCCESS)
        return false;
    for (uint32_t i = 0; i < batch->count; i++) {
        const struct op *op = batch->ops[i];
        struct node *node = &graph->nodes[i];

        if (!graph->is_generic &&
            memcmp(op_payload(node->shadow), op_payload(op), op_payload_size(op)) == 0)
            continue;
        if (!patch_node(graph, node->handle, op))
            return false;
        memcpy(node->shadow, op, sizeof *op + (graph->is_generic ? 0 : op->data_size));
        ++*patched;
    }
    return ACCEPTS(cuGraphLaunch, graph->exec, graph->stream);
}

static bool transfer_touches(enum op_kind kind, const struct transfer *transfer, uint64_t base,
                             uint64_t size)
{
    return transfer->to - base < size || (kind == OP_COPY && transfer->from - base < size);
}

bool graph_touches(const struct graph *graph, uint64_t base, uint64_t size)
{
    for (uint32_t i = 0; graph->has_transfers && i < graph->count; i++) {
        const struct node *node = &graph->nodes[i];
        enum op_kind kind = node->shadow->kind;

        if (kind != OP_KERNEL && (transfer_touches(kind, &node->as_built.transfer, base, size) ||
                                  transfer_touches(kind, &node->shadow->transfer, base, size)))
            return true;
    }
    return false;
}

bool graph_uses(const struct graph *graph, config_filter *matches, const void *subject)
{
    for (uint32_t i = 0; i < graph->count; i++) {
        const struct node *node = &graph->nodes[i];

        if (node->shadow->kind == OP_KERNEL && (matches(node->as_built.config, subject) ||
                                                matches(node->shadow->kernel.config, subject)))
            return true;
    }
    return false;
}

struct graph_report graph_describe(const struct graph *graph)
{
    struct graph_report report = {.id = graph->id, .nodes = graph->count, .bytes = graph->bytes};

    for (uint32_t i = 0; i < graph->count; i++) {
        const struct op *op = graph->nodes[i].shadow;

        if (op->kind == OP_KERNEL)
            report.last = op->kernel.config->kernel;
        if (!report.first)
            report.first = report.last;
    }
    return report;
}
