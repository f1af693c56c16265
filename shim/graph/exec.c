/* Nodes are added one by one, not captured: a capture of ours would make another thread's
 * cuCtxSynchronize fail. */
#include "shim/graph/exec.h"

#include <stdlib.h>

#include "shim/queue/op_class.h"
#include "shim/report/log.h"
#include "shim/state/capture_mode.h"
#include "shim/state/context.h"
#include "shim/state/driver.h"
#include "shim/state/faults.h"
#include "util/inlining.h"

#define ACCEPTS(function, ...) \
    (!driver_is_abandoned && accepted(driver.function(__VA_ARGS__), #function))

static bool accepted(CUresult result, const char *call)
{
    if (faults_check(result) == CUDA_SUCCESS)
        return true;
    log_info("%s gave %s, so a batch is sent one by one", call, driver_error_name(result));
    return false;
}

static void describe_node(const struct graph *graph, const struct op *op,
                          struct node_request *request)
{
    /* The driver wants every unused byte of the union to be zero. */
    memset(&request->params, 0, sizeof request->params);
    op_classes[op->kind].describe(op, graph->stream.context, request);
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
    struct node_request request;

    describe_node(graph, node->shadow, &request);
    return ACCEPTS(cuGraphAddNode, &node->handle, graph->source, NULL, NULL, 0, &request.params) &&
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

static bool add_chain(struct graph *graph)
{
    for (uint32_t i = 1; i < graph->count; i++)
        if (!add_edge(graph, &graph->nodes[i - 1], &graph->nodes[i]))
            return false;
    return true;
}

static bool add_event_node(struct graph *graph, CUgraphNodeType type, CUevent *event,
                           CUgraphNode *node)
{
    CUgraphNodeParams params;
    CUevent made;

    if (!ACCEPTS(cuEventCreate, &made, CU_EVENT_DISABLE_TIMING))
        return false;
    *event = made;
    memset(&params, 0, sizeof params);
    params.type = type;
    *(type == CU_GRAPH_NODE_TYPE_WAIT_EVENT ? &params.eventWait.event : &params.eventRecord.event) =
        made;
    return ACCEPTS(cuGraphAddNode, node, graph->source, NULL, NULL, 0, &params);
}

/* No edge is programmatic here: that overlap is only ever allowed, never promised. */
static bool add_branches(struct graph *graph)
{
    struct graph_sides *sides = graph->sides;
    CUgraphNode ends[2 * STREAM_SLOTS];

    FOR_EACH_SLOT (slot, sides->slots)
        if (!add_event_node(graph, CU_GRAPH_NODE_TYPE_WAIT_EVENT, &sides->entries[slot],
                            &ends[slot]) ||
            !add_event_node(graph, CU_GRAPH_NODE_TYPE_EVENT_RECORD, &sides->exits[slot],
                            &ends[FIRST_EXIT - FIRST_ENTRY + slot]))
            return false;
    for (const struct edge *edge = sides->edges; edge < sides->edges + sides->edge_count; edge++) {
        const CUgraphNode *from = edge->from < FIRST_ENTRY ? &graph->nodes[edge->from].handle
                                                           : &ends[edge->from - FIRST_ENTRY];
        const CUgraphNode *to =
            edge->to < FIRST_ENTRY ? &graph->nodes[edge->to].handle : &ends[edge->to - FIRST_ENTRY];

        if (!ACCEPTS(cuGraphAddDependencies, graph->source, from, to, NULL, 1))
            return false;
    }
    return true;
}

/* The first launch uploads the graph. An upload of ours would make the program's stream look busy
 * straight after a sync. One in a temporary stream can make the first launch hang, as
 * tests/gpu/uploading.cu shows. With an event between the two, graphs with sides still hung. */
bool graph_build(struct graph *graph)
{
    CUgraph source;
    CUgraphExec exec;

    if (context_bind(graph->stream.context) != CUDA_SUCCESS || !ACCEPTS(cuGraphCreate, &source, 0))
        return false;
    graph->source = source;
    for (uint32_t i = 0; i < graph->count; i++)
        if (!add_node(graph, &graph->nodes[i]))
            return false;
    if (!(graph->sides ? add_branches(graph) : add_chain(graph)) ||
        !ACCEPTS(cuGraphInstantiateWithFlags, &exec, source, 0))
        return false;
    graph->exec = exec;
    return true;
}

static void destroy_handles(const struct graph *graph)
{
    struct capture_mode mode;

    if (!capture_mode_relax(&mode))
        return;
    context_bind(graph->stream.context);
    if (graph->exec)
        driver.cuGraphExecDestroy(graph->exec);
    driver.cuGraphDestroy(graph->source);
    FOR_EACH_SLOT (slot, graph->sides ? graph->sides->slots : 0) {
        if (graph->sides->entries[slot])
            driver.cuEventDestroy(graph->sides->entries[slot]);
        if (graph->sides->exits[slot])
            driver.cuEventDestroy(graph->sides->exits[slot]);
    }
    capture_mode_restore(&mode);
}

void graph_destroy(struct graph *graph)
{
    if (graph->source && !driver_is_abandoned)
        destroy_handles(graph);
    free(graph);
}

/* Some programs need this at every launch, and the kernels' own call has less to clear and check.
 */
static bool patch_kernel(struct graph *graph, CUgraphNode node, const struct op *op)
{
    struct node_request request;
    CUDA_KERNEL_NODE_PARAMS params;

    _Static_assert(sizeof params == sizeof request.params.kernel, "they have the same members");
    op_classes[OP_KERNEL].describe(op, graph->stream.context, &request);
    memcpy(&params, &request.params.kernel, sizeof params);
    return ACCEPTS(cuGraphExecKernelNodeSetParams, graph->exec, node, &params);
}

SLOW_PATH static bool patch_node(struct graph *graph, CUgraphNode node, const struct op *op)
{
    struct node_request request;

    if (op->kind == OP_KERNEL)
        return patch_kernel(graph, node, op);
    describe_node(graph, op, &request);
    return ACCEPTS(cuGraphExecNodeSetParams, graph->exec, node, &request.params);
}

static bool patch_nodes(struct graph *graph, const struct batch *batch, uint32_t *patched)
{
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
    return true;
}

/* Once the graph has been launched there is no way back, so a refusal is the program's to hear. */
#define INSIST(function, ...)                               \
    (driver.function(__VA_ARGS__) == CUDA_SUCCESS ? (void)0 \
                                                  : insisted(driver.function(__VA_ARGS__)))

SLOW_PATH static void insisted(CUresult result)
{
    if (result != CUDA_SUCCESS)
        faults_note_refusal(result, "the order between two streams");
}

bool graph_replay(struct graph *graph, const struct batch *batch, uint32_t *patched)
{
    unsigned sides = graph->sides ? graph->sides->slots : 0;

    *patched = 0;
    if (context_bind(graph->stream.context) != CUDA_SUCCESS || !patch_nodes(graph, batch, patched))
        return false;
    FOR_EACH_SLOT (slot, sides)
        if (!ACCEPTS(cuEventRecord, graph->sides->entries[slot], batch->branches->streams[slot]))
            return false;
    if (!ACCEPTS(cuGraphLaunch, graph->exec, graph->stream.stream))
        return false;
    FOR_EACH_SLOT (slot, sides)
        INSIST(cuStreamWaitEvent, batch->branches->streams[slot], graph->sides->exits[slot], 0);
    return true;
}

void graph_join_sides(const struct graph *graph, const struct batch *batch)
{
    FOR_EACH_SLOT (slot, graph->sides && !driver_is_abandoned ? graph->sides->slots : 0) {
        INSIST(cuEventRecord, graph->sides->exits[slot], batch->branches->streams[slot]);
        INSIST(cuStreamWaitEvent, graph->stream.stream, graph->sides->exits[slot], 0);
    }
}
