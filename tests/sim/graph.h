/* Graphs and their nodes. */
#pragma once

#include "tests/sim/object.h"
#include "tests/sim/op.h"

struct node_set {
    CUgraphNode *nodes;
    size_t count;
};

struct CUgraph_st {
    struct object object;
    struct node_set nodes; /* in the order of their making */
    bool is_child;
};

struct CUgraphNode_st {
    struct object object;
    CUgraph graph;
    size_t index;
    struct op *op;
    CUgraph child; /* if it has one, its operation is empty */
    struct node_set dependencies;
    uint64_t cloned_from;
    void **parameters; /* lent to the caller of cuGraphKernelNodeGetParams */
};

#define REQUIRE_GRAPH(handle, kind) REQUIRE(object_is(handle, kind), CUDA_ERROR_INVALID_VALUE)

void node_set_add(struct node_set *set, CUgraphNode node);
void node_set_merge(struct node_set *set, const struct node_set *other);
void node_set_clear(struct node_set *set);

CUgraph graph_create(void);
void graph_destroy(CUgraph graph);

/* Takes over the reference to `op`, even when it fails. */
CUresult graph_add(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies, size_t count,
                   struct op *op);

/* Whether every node that nothing depends on is in the set. */
bool graph_ends_in(CUgraph graph, const struct node_set *set);

/* The operations of allocation and free nodes. */
CUresult graph_allocate(struct op **op, CUcontext context, size_t bytes);
CUresult graph_free(struct op **op, CUdeviceptr address);
