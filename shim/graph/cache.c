#include "shim/graph/cache.h"

#include "shim/graph/variants.h"
#include "shim/queue/op_class.h"
#include "util/hash.h"
#include "util/inlining.h"

enum {
    /* A graph is safe from eviction until this many cachefuls of launches have passed it by.
     * Without that, a step too large for the cache would evict each graph just before its turn. */
    PROTECTED_CACHEFULS = 8,
    /* A graph has paid for its building once it has reached both of these. */
    REPLAYS_TO_PAY = 8,
    OPS_TO_PAY = 64,
};

struct shape {
    uint64_t hash;
    uint32_t taken; /* one bit for each slot of `graphs` */
    uint32_t built;
    struct graph *graphs[MAX_VARIANTS];
    struct variants *variants;
    UT_hash_handle hh;
};

struct cache graph_cache = {.lock = SPINLOCK(LOCK_CACHE)};

void cache_init(struct cache *cache, uint64_t budget, uint32_t warmup)
{
    cache->lock = (struct spinlock)SPINLOCK(LOCK_CACHE);
    cache->budget = budget;
    cache->warmup = warmup;
}

static uint64_t hash_shape(const struct batch *batch)
{
    bool is_generic = batch_is_generic(batch);
    uint64_t hash =
        hash_mix((uintptr_t)batch->stream.context << 16, (uintptr_t)batch->stream.stream) +
        is_generic;

    for (uint32_t i = 0; i < batch->count; i++)
        hash = hash_mix(hash, op_shape(batch->ops[i], is_generic));
    if (batch->branches)
        hash = hash_bytes(hash, batch->branches->edges,
                          batch->branches->edge_count * sizeof *batch->branches->edges);
    return hash;
}

static struct shape *find_shape(const struct cache *cache, uint64_t hash)
{
    struct shape *shape;

    HASH_FIND_BYHASHVALUE(hh, cache->shapes, &hash, sizeof hash, (unsigned)hash, shape);
    return shape;
}

static struct shape *add_shape(struct cache *cache, uint64_t hash)
{
    struct shape *shape = calloc(1, sizeof *shape);

    if (!shape)
        return NULL;
    shape->hash = hash;
    HASH_ADD_BYHASHVALUE(hh, cache->shapes, hash, sizeof hash, (unsigned)hash, shape);
    if (TABLE_ADDED(shape))
        return shape;
    free(shape);
    return NULL;
}

SLOW_PATH static void mark_batch(struct variants *variants, const struct batch *batch)
{
    uint16_t *marks = variants_marks(variants);

    for (uint32_t i = 0; i < batch->count; i++)
        marks[i] = hash_digest(op_payload(batch->ops[i]), op_payload_size(batch->ops[i]));
}

static struct graph *choose_graph(const struct shape *shape, const struct batch *batch)
{
    if (!shape || !shape->built)
        return NULL;

    struct graph *first = shape->graphs[__builtin_ctz(shape->built)];

    /* All graphs of a shape fit the same batches, so one comparison confirms the hash. */
    if (!graph_fits(first, batch))
        return NULL;
    if (!shape->variants)
        return first;
    mark_batch(shape->variants, batch);
    return shape->graphs[variants_choose(shape->variants, shape->built)];
}

static bool has_paid(const struct graph *graph)
{
    return graph->replays >= REPLAYS_TO_PAY && graph->replays * graph->count >= OPS_TO_PAY;
}

static bool is_built(const struct graph *graph)
{
    return graph->shape->built >> graph->slot & 1;
}

static void leave_shape(struct cache *cache, struct graph *graph)
{
    struct shape *shape = graph->shape;

    graph->shape = NULL;
    shape->taken &= ~(1U << graph->slot);
    shape->built &= ~(1U << graph->slot);
    if (shape->taken)
        return;
    seen_count_note_loss(seen_counts_find(&cache->seen, shape->hash), has_paid(graph));
    HASH_DEL(cache->shapes, shape);
    free(shape->variants);
    free(shape);
}

static void leave_pending(struct cache *cache, struct graph *graph)
{
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it takes a graph to be on both lists
    DL_DELETE(cache->pending, graph);
    cache->has_pending = cache->pending != NULL;
}

static void retire(struct cache *cache, struct graph *graph, const char *cause)
{
    if (is_built(graph)) {
        DL_DELETE(cache->built, graph);
        counters_add(COUNTER_GRAPHS_EVICTED, cause != NULL);
        if (cause)
            OBSERVE(graph_evicted, &graph->report, cause);
    } else {
        leave_pending(cache, graph);
    }
    cache->bytes -= graph->report.bytes;
    cache->nodes -= graph->count;
    leave_shape(cache, graph);
    if (graph->is_in_use || graph->source)
        LL_PREPEND(cache->retired, graph);
    else
        free(graph);
}

/* A generic graph is only asked for when the others have proved of little use. */
static bool may_evict(const struct cache *cache, const struct graph *graph,
                      const struct batch *newcomer)
{
    return graph && (cache->ops_seen - graph->last_used > PROTECTED_CACHEFULS * cache->nodes ||
                     (!graph->is_generic && batch_is_generic(newcomer)));
}

static bool make_room(struct cache *cache, const struct batch *batch, uint32_t *wasted_nodes)
{
    uint64_t needed = graph_reckon_bytes(batch);

    while (needed <= cache->budget && cache->bytes + needed > cache->budget) {
        struct graph *oldest =
            may_evict(cache, cache->built, batch) ? cache->built : cache->pending;

        if (!may_evict(cache, oldest, batch))
            break;
        if (is_built(oldest) && !has_paid(oldest))
            *wasted_nodes += oldest->count;
        retire(cache, oldest, "least recently used");
    }
    return cache->bytes + needed <= cache->budget;
}

static void add_pending(struct cache *cache, struct graph *graph, struct shape *shape)
{
    graph->shape = shape;
    graph->slot = (unsigned)__builtin_ctz(~shape->taken);
    graph->last_used = cache->ops_seen;
    shape->graphs[graph->slot] = graph;
    shape->taken |= 1U << graph->slot;
    cache->bytes += graph->report.bytes;
    cache->nodes += graph->count;
    DL_APPEND(cache->pending, graph);
    cache->has_pending = true;
}

SLOW_PATH static struct cache_outcome count_miss(struct cache *cache, const struct batch *batch,
                                                 uint64_t hash)
{
    struct seen_count *seen = seen_counts_find(&cache->seen, hash);
    struct cache_outcome outcome = {seen->refused ? REASON_REFUSED : REASON_WARMUP,
                                    seen->count > 0 && !seen->refused, 0};

    seen->count += seen->count < UINT32_MAX;
    if (!seen_count_is_warm(seen, cache->warmup))
        return outcome;
    seen->refused = false;

    struct graph *graph = make_room(cache, batch, &outcome.wasted_nodes)
                              ? graph_create(batch, cache->next_id++)
                              : NULL;
    struct shape *shape = graph ? add_shape(cache, hash) : NULL;

    if (shape)
        add_pending(cache, graph, shape);
    else
        free(graph);
    outcome.is_familiar = shape != NULL;
    outcome.reason = shape ? REASON_BUSY : REASON_CACHE_FULL;
    return outcome;
}

struct graph *cache_acquire(struct cache *cache, const struct batch *batch,
                            struct cache_outcome *miss)
{
    uint64_t hash = hash_shape(batch);

    spinlock_lock(&cache->lock);

    const struct shape *shape = find_shape(cache, hash);
    struct graph *graph = choose_graph(shape, batch);

    cache->ops_seen += miss ? batch->count : 0;
    if (graph)
        graph->is_in_use = true;
    else if (miss)
        *miss =
            shape ? (struct cache_outcome){REASON_BUSY, true, 0} : count_miss(cache, batch, hash);
    spinlock_unlock(&cache->lock);
    return graph;
}

/* A variant evicts nothing, and leaves half the cache to shapes that have no graph. */
static void consider_variant(struct cache *cache, const struct graph *graph,
                             const struct batch *batch, uint32_t patched)
{
    struct shape *shape = graph->shape;
    bool is_costly = !graph->is_generic && variants_could_pay(batch->count, patched);

    if (!shape->variants && is_costly && (shape->variants = variants_create(batch->count)))
        mark_batch(shape->variants, batch);
    if (!shape->variants)
        return;
    variants_assign(shape->variants, graph->slot);
    if (!is_costly || shape->taken != shape->built || shape->taken == UINT32_MAX ||
        cache->bytes + graph->report.bytes > cache->budget / 2 ||
        !variants_would_pay(shape->variants, patched, cache->warmup))
        return;

    struct graph *variant = graph_create(batch, cache->next_id++);

    if (variant) {
        add_pending(cache, variant, shape);
        variants_assign(shape->variants, variant->slot);
    }
}

/* Takes the lock. Returns false if the graph has been retired meanwhile. */
static bool lock_and_take_back(struct cache *cache, struct graph *graph)
{
    spinlock_lock(&cache->lock);
    graph->is_in_use = false;
    graph->last_used = cache->ops_seen;
    return graph->shape != NULL;
}

void cache_release_replayed(struct cache *cache, struct graph *graph, const struct batch *batch,
                            uint32_t patched)
{
    if (lock_and_take_back(cache, graph)) {
        graph->replays++;
        DL_DELETE(cache->built, graph);
        DL_APPEND(cache->built, graph);
        consider_variant(cache, graph, batch, patched);
    }
    spinlock_unlock(&cache->lock);
}

void cache_release_built(struct cache *cache, struct graph *graph)
{
    if (lock_and_take_back(cache, graph)) {
        leave_pending(cache, graph);
        DL_APPEND(cache->built, graph);
        graph->shape->built |= 1U << graph->slot;
        counters_add(COUNTER_GRAPHS_BUILT, 1);
        counters_note_cache_bytes(cache->bytes);
    }
    spinlock_unlock(&cache->lock);
}

SLOW_PATH void cache_release_refused(struct cache *cache, struct graph *graph)
{
    if (lock_and_take_back(cache, graph)) {
        seen_counts_find(&cache->seen, graph->shape->hash)->refused = true;
        retire(cache, graph, "the driver refused it");
    }
    spinlock_unlock(&cache->lock);
}

static struct graph *lock_and_find_pending(struct cache *cache, CUdevice device)
{
    struct graph *graph;

    spinlock_lock(&cache->lock);
    LL_SEARCH_SCALAR(cache->pending, graph, device, device);
    return graph;
}

struct graph *cache_acquire_pending(struct cache *cache, CUdevice device)
{
    struct graph *graph = lock_and_find_pending(cache, device);

    if (graph)
        graph->is_in_use = true;
    spinlock_unlock(&cache->lock);
    return graph;
}

bool cache_has_pending_on(struct cache *cache, CUdevice device)
{
    bool has_any = lock_and_find_pending(cache, device) != NULL;

    spinlock_unlock(&cache->lock);
    return has_any;
}

bool cache_find_pending(struct cache *cache, struct stream_key *stream, CUdevice *device)
{
    spinlock_lock(&cache->lock);

    const struct graph *oldest = cache->pending;

    if (oldest) {
        *stream = oldest->stream;
        *device = oldest->device;
    }
    spinlock_unlock(&cache->lock);
    return oldest != NULL;
}

bool cache_retire_if(struct cache *cache, graph_filter *matches, const void *subject,
                     const char *cause)
{
    spinlock_lock(&cache->lock);

    struct graph *lists[] = {cache->pending, cache->built};
    bool any = false;
    struct graph *graph;
    struct graph *next;

    for (size_t i = 0; i < sizeof lists / sizeof(struct graph *); i++) {
        DL_FOREACH_SAFE (lists[i], graph, next) {
            if (matches(graph, subject)) {
                retire(cache, graph, cause);
                any = true;
            }
        }
    }
    spinlock_unlock(&cache->lock);
    return any;
}

struct graph *cache_take_retired(struct cache *cache)
{
    struct graph *taken = NULL;

    spinlock_lock(&cache->lock);
    for (struct graph **link = &cache->retired; *link;) {
        struct graph *graph = *link;

        if (graph->is_in_use) {
            link = &graph->next;
        } else {
            *link = graph->next;
            LL_PREPEND(taken, graph);
        }
    }
    spinlock_unlock(&cache->lock);
    return taken;
}
