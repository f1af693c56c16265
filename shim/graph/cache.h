/* The graphs, by batch shape: stream, kernel names, attributes and edges, never argument values.
 *
 *     pending ----> built ----> retired
 *
 * A graph is pending once its shape is warm, built when the builder finds the GPU idle, and retired
 * when it is least recently used or out of date. The cache makes no driver call. It lends a graph
 * to one thread, which builds or replays it without the lock and then releases it. A graph that is
 * retired meanwhile is not destroyed until then. Any thread may call these. */
#pragma once

#include "shim/graph/graph.h"
#include "shim/graph/seen_counts.h"
#include "shim/locks.h"

struct cache {
    struct spinlock lock;
    uint64_t budget; /* in bytes */
    uint32_t warmup;
    atomic_bool has_pending;
    struct shape *shapes;
    struct graph *pending;
    struct graph *built; /* least recently used first */
    struct graph *retired;
    uint64_t bytes;
    uint64_t nodes;
    uint64_t ops_seen;
    uint64_t next_id;
    struct seen_counts seen;
};

/* The one that all queues share. */
extern struct cache graph_cache;

/* `cache` is all zero. */
void cache_init(struct cache *cache, uint64_t budget, uint32_t warmup);

struct cache_outcome {
    enum reason reason;    /* why the batch must go one by one */
    bool is_familiar;      /* it has been seen before, and may yet get a graph */
    uint32_t wasted_nodes; /* of graphs that were evicted for it before they had paid */
};

/* The built graph that is most like the batch. If there is none and `miss` is given, the batch is
 * counted, which may make a pending graph of it. Only one thread at a time asks for a stream. */
struct graph *cache_acquire(struct cache *cache, const struct batch *batch,
                            struct cache_outcome *miss);

/* The oldest pending graph of the device, or NULL. */
struct graph *cache_acquire_pending(struct cache *cache, CUdevice device);

/* A replay may earn the batch a variant of the graph. */
void cache_release_replayed(struct cache *cache, struct graph *graph, const struct batch *batch,
                            uint32_t patched);
void cache_release_built(struct cache *cache, struct graph *graph);
void cache_release_refused(struct cache *cache, struct graph *graph);

/* Relaxed, since it only says whether to ask the next two. */
static inline bool cache_has_pending(const struct cache *cache)
{
    return atomic_load_explicit(&cache->has_pending, memory_order_relaxed);
}

bool cache_has_pending_on(struct cache *cache, CUdevice device);
bool cache_find_pending(struct cache *cache, struct stream_key *stream, CUdevice *device);

typedef bool graph_filter(const struct graph *graph, const void *subject);

/* Returns whether there were any. A NULL cause goes unreported. */
bool cache_retire_if(struct cache *cache, graph_filter *matches, const void *subject,
                     const char *cause);

/* A list, through `next`, of the retired graphs that are not in use. The caller destroys them. */
struct graph *cache_take_retired(struct cache *cache);
