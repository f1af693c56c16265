/* Reads the nodes of the program's graphs through the driver. Hold no lock while calling these. */
#pragma once

#include <cuda.h>

#include "tracker/memory/allocation.h"
#include "tracker/words.h"

/* Enough of an allocation to know it again, and to report it after the heap has forgotten it. */
struct audit_target {
    uint64_t generation;
    uint64_t base;
    uint64_t size;
    uint64_t handle;
    enum allocation_kind kind;
};

struct audit_pointer {
    uint64_t address;
    struct word_place place;
    struct audit_target target; /* zero until the pointer is bound */
};

/* What a node does. A copy or a memset passes for a kernel of that name. */
struct audit_work {
    const struct kernel *kernel;
    struct audit_pointer *pointers; /* the caller frees them */
    uint32_t pointer_count;
};

struct audit_node {
    CUgraphNode handle;
    uint32_t descendants; /* a child graph's nodes follow the node that holds it */
    bool disabled;
    struct audit_work work;
};

struct audit_nodes {
    struct audit_node *all;
    uint32_t count;
    uint32_t capacity;
};

/* Whether the driver has all the queries that the calls below make. */
bool audit_nodes_are_readable(void);

/* The words that may be pointers. It is empty if the node has none or cannot be read. */
struct audit_work audit_work_of_params(const CUgraphNodeParams *params);
struct audit_work audit_work_of_node(CUgraphNode node);

/* Appends a graph's nodes, in the order they were made. Returns false if some are missing. */
bool audit_nodes_read(struct audit_nodes *nodes, CUgraph graph);
void audit_nodes_free(struct audit_nodes *nodes);
