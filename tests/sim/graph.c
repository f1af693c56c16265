/* The structure of graphs: nodes, edges and clones. */
#include "tests/sim/graph.h"

static bool contains(const struct node_set *set, CUgraphNode node)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->nodes[i] == node)
            return true;
    return false;
}

void node_set_add(struct node_set *set, CUgraphNode node)
{
    CUgraphNode *nodes = reallocarray(set->nodes, set->count + 1, sizeof(CUgraphNode));
    if (!nodes)
        abort();
    set->nodes = nodes;
    set->nodes[set->count++] = node;
}

void node_set_merge(struct node_set *set, const struct node_set *other)
{
    for (size_t i = 0; i < other->count; i++)
        if (!contains(set, other->nodes[i]))
            node_set_add(set, other->nodes[i]);
}

void node_set_clear(struct node_set *set)
{
    free(set->nodes);
    *set = (struct node_set){0};
}

CUgraph graph_create(void)
{
    return object_create(GRAPH, sizeof(struct CUgraph_st), NULL);
}

// NOLINTNEXTLINE(misc-no-recursion): graphs nest
void graph_destroy(CUgraph graph)
{
    for (size_t i = 0; i < graph->nodes.count; i++) {
        CUgraphNode node = graph->nodes.nodes[i];
        if (node->child)
            graph_destroy(node->child);
        op_release(node->op);
        node_set_clear(&node->dependencies);
        free(node->parameters);
        object_destroy(&node->object);
    }
    node_set_clear(&graph->nodes);
    object_destroy(&graph->object);
}

static bool has_nodes(CUgraph graph, const CUgraphNode *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!nodes || !object_is(nodes[i], NODE) || nodes[i]->graph != graph)
            return false;
    return object_is(graph, GRAPH);
}

static CUgraphNode append(CUgraph graph, struct op *op)
{
    CUgraphNode node = object_create(NODE, sizeof *node, NULL);
    node->graph = graph;
    node->index = graph->nodes.count;
    node->op = op;
    node_set_add(&graph->nodes, node);
    return node;
}

CUresult graph_add(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies, size_t count,
                   struct op *op)
{
    if (!node || !has_nodes(graph, dependencies, count)) {
        op_release(op);
        return CUDA_ERROR_INVALID_VALUE;
    }
    CUgraphNode added = append(graph, op);
    for (size_t i = 0; i < count; i++)
        node_set_add(&added->dependencies, dependencies[i]);
    *node = added;
    return CUDA_SUCCESS;
}

static bool has_dependent(CUgraphNode node)
{
    const struct node_set *all = &node->graph->nodes;
    for (size_t i = 0; i < all->count; i++)
        if (contains(&all->nodes[i]->dependencies, node))
            return true;
    return false;
}

bool graph_ends_in(CUgraph graph, const struct node_set *set)
{
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (!has_dependent(graph->nodes.nodes[i]) && !contains(set, graph->nodes.nodes[i]))
            return false;
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): graphs nest
static CUgraph duplicate(CUgraph original, bool is_child)
{
    CUgraph graph = graph_create();
    graph->is_child = is_child;
    for (size_t i = 0; i < original->nodes.count; i++) {
        CUgraphNode from = original->nodes.nodes[i];
        CUgraphNode node = append(graph, op_share(from->op));
        node->cloned_from = from->object.serial;
        node->child = from->child ? duplicate(from->child, true) : NULL;
    }
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct node_set *dependencies = &original->nodes.nodes[i]->dependencies;
        for (size_t j = 0; j < dependencies->count; j++)
            node_set_add(&graph->nodes.nodes[i]->dependencies,
                         graph->nodes.nodes[dependencies->nodes[j]->index]);
    }
    return graph;
}

static CUresult check_clonable(CUgraph graph)
{
    REQUIRE_GRAPH(graph, GRAPH);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        enum op_type type = graph->nodes.nodes[i]->op->type;
        REQUIRE(type != OP_ALLOCATE && type != OP_FREE, CUDA_ERROR_NOT_SUPPORTED);
    }
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphCreate(CUgraph *graph, unsigned flags)
{
    REQUIRE(graph && flags == 0, CUDA_ERROR_INVALID_VALUE);
    *graph = graph_create();
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphDestroy(CUgraph graph)
{
    REQUIRE(object_is(graph, GRAPH) && !graph->is_child, CUDA_ERROR_INVALID_VALUE);
    graph_destroy(graph);
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphClone(CUgraph *clone, CUgraph original)
{
    TRY(check_clonable(original));
    *clone = duplicate(original, false);
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph graph,
                                      const CUgraphNode *dependencies, size_t count, CUgraph child)
{
    REQUIRE(child != graph, CUDA_ERROR_INVALID_VALUE);
    TRY(check_clonable(child));
    TRY(sim_cuGraphAddEmptyNode(node, graph, dependencies, count));
    (*node)->child = duplicate(child, true);
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphNodeFindInClone(CUgraphNode *node, CUgraphNode original, CUgraph clone)
{
    REQUIRE_GRAPH(original, NODE);
    REQUIRE_GRAPH(clone, GRAPH);
    REQUIRE(original->index < clone->nodes.count &&
                clone->nodes.nodes[original->index]->cloned_from == original->object.serial,
            CUDA_ERROR_INVALID_VALUE);
    *node = clone->nodes.nodes[original->index];
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    REQUIRE_GRAPH(graph, GRAPH);
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = i < graph->nodes.count ? graph->nodes.nodes[i] : NULL;
    if (!nodes || *count > graph->nodes.count)
        *count = graph->nodes.count;
    return CUDA_SUCCESS;
}

/* A programmatic edge joins two kernels. Here it never lets them overlap. */
static bool is_valid_edge(CUgraphNode from, CUgraphNode to, const CUgraphEdgeData *edge)
{
    if (from == to || contains(&to->dependencies, from))
        return false;
    if (!edge || (edge->type == CU_GRAPH_DEPENDENCY_TYPE_DEFAULT && !edge->from_port))
        return !edge || !edge->to_port;
    return edge->type <= CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC && edge->from_port &&
           edge->from_port <= CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER && !edge->to_port &&
           from->op->type == OP_KERNEL && to->op->type == OP_KERNEL;
}

CUresult sim_cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode *from,
                                       const CUgraphNode *to, const CUgraphEdgeData *edges,
                                       size_t count)
{
    REQUIRE(has_nodes(graph, from, count) && has_nodes(graph, to, count), CUDA_ERROR_INVALID_VALUE);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(is_valid_edge(from[i], to[i], edges ? &edges[i] : NULL), CUDA_ERROR_INVALID_VALUE);
        node_set_add(&to[i]->dependencies, from[i]);
    }
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                    size_t count)
{
    return sim_cuGraphAddDependencies_v2(graph, from, to, NULL, count);
}
