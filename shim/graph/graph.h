/* One graph, with a shadow of what each node holds. Nothing here calls the driver; exec.h does. */
#pragma once

#include "shim/queue/segment.h"
#include "shim/state/observer.h"

struct node {
    CUgraphNode handle;
    struct op *shadow;
    union { /* the source graph still holds these */
        const struct config *config;
        struct transfer transfer;
    } as_built;
};

/* What a graph has besides, unless it is a chain. segment.h explains entries and exits. */
struct graph_sides {
    unsigned slots;
    CUevent entries[STREAM_SLOTS];
    CUevent exits[STREAM_SLOTS];
    uint32_t edge_count;
    struct edge edges[];
};

struct graph {
    struct graph_report report; /* its size is reckoned, on the host and the device together */
    struct stream_key stream;
    CUdevice device;
    bool has_transfers;
    bool is_generic; /* its shadows keep no arguments, so every node is patched every time */
    CUgraph source;  /* patches name its nodes, so it must stay */
    CUgraphExec exec;
    struct graph_sides *sides; /* NULL for a chain */

    /* The cache's. */
    struct shape *shape; /* NULL once it is retired */
    unsigned slot;
    bool is_in_use; /* by one thread, which alone may touch its nodes and handles */
    uint64_t replays;
    uint64_t last_used;
    struct graph *prev, *next;

    uint32_t count;
    struct node nodes[];
};

uint64_t graph_reckon_bytes(const struct batch *batch);

/* Copies the batch. Returns NULL if there is no memory. Until it is built, free() releases it. */
struct graph *graph_create(const struct batch *batch, uint64_t id);

/* Whether the batch has the graph's stream and edges, and operations that its nodes can take. */
bool graph_fits(const struct graph *graph, const struct batch *batch);

/* The nodes of a graph in use cannot be read, so for it these err towards true. */
bool graph_touches(const struct graph *graph, uint64_t base, uint64_t size);
bool graph_uses(const struct graph *graph, config_filter *matches, const void *subject);
