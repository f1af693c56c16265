/* One executable graph: a chain of nodes on one lane, with a shadow of what each node holds.
 * The caller has the baton. */
#pragma once

#include "shim/queue/op.h"
#include "shim/state/observer.h"

struct node {
    CUgraphNode handle;
    struct op *shadow;
    union { /* the source graph still holds these */
        const struct config *config;
        struct transfer transfer;
    } as_built;
};

struct graph {
    uint64_t id;
    CUcontext context;
    CUstream stream;
    CUdevice device;
    uint64_t bytes; /* reckoned, on the host and the device together */
    bool has_transfers;
    bool is_generic; /* its shadows keep no arguments, so every node is patched every time */
    CUgraph source;  /* patches name its nodes, so it must stay */
    CUgraphExec exec;

    /* The cache's. */
    struct shape *shape;
    unsigned slot;
    uint64_t replays;
    uint64_t last_used;
    struct graph *prev, *next;

    uint32_t count;
    struct node nodes[];
};

uint64_t graph_reckon_bytes(const struct batch *batch);

/* Copies the batch, with no driver call. Returns NULL if there is no memory. */
struct graph *graph_draft(const struct batch *batch);

/* May block until the GPU is idle. */
bool graph_build(struct graph *graph);
void graph_destroy(struct graph *graph);

/* Whether the batch has the graph's lane, and operations that its nodes can take. */
bool graph_fits(const struct graph *graph, const struct batch *batch);

/* Patches what differs, and launches. On failure nothing has run, and the graph is unusable. */
bool graph_replay(struct graph *graph, const struct batch *batch, uint32_t *patched);

bool graph_touches(const struct graph *graph, uint64_t base, uint64_t size);
bool graph_uses(const struct graph *graph, config_filter *matches, const void *subject);
struct graph_report graph_describe(const struct graph *graph);
