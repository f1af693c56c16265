/* Reads the nodes of the program's graphs through the driver. Hold no lock while calling these. */
#pragma once

#include <cuda.h>

#include "shim/diagnose/audit_work.h"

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
struct audit_work audit_work_of_args(const struct kernel *kernel, const void *args, uint32_t size);
struct audit_work audit_work_of_copy(uint64_t to, uint64_t from, uint64_t bytes);
struct audit_work audit_work_of_memset(uint64_t to);
struct audit_work audit_work_of_params(const CUgraphNodeParams *params);
struct audit_work audit_work_of_node(CUgraphNode node);

/* Appends a graph's nodes, in the order they were made. Returns false if some are missing. */
bool audit_nodes_read(struct audit_nodes *nodes, CUgraph graph);
void audit_nodes_free(struct audit_nodes *nodes);
