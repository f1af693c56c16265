#include "shim/graph/cache.h"

#include <stdlib.h>

#include "shim/graph/seen_counts.h"
#include "shim/graph/variants.h"
#include "shim/policy/backoff.h"
#include "shim/report/knobs.h"
#include "util/hash.h"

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

static struct seen_counts sightings;
static struct shape *shapes;
static struct graph *drafts;
static struct graph *built; /* least recently used first */
static struct graph *retired;
static atomic_bool has_drafts;
static uint64_t bytes;
static uint64_t nodes;
static uint64_t ops_seen;

static uint64_t budget(void)
{
    return (uint64_t)knobs.cache_mb << 20;
}

static uint64_t hash_shape(const struct batch *batch)
{
    uint64_t hash = (uintptr_t)batch->lane + batch->is_generic;

    for (uint32_t i = 0; i < batch->count; i++) {
        const struct op *op = batch->ops[i];

        if (op->kind != OP_KERNEL)
            hash = hash_mix(hash, op->transfer.element_size);
        else
            hash = hash_mix(hash, batch->is_generic ? op->kernel.config->form
                                                    : op->kernel.config->family);
    }
    return hash;
}

static struct shape *find_shape(uint64_t hash)
{
    struct shape *shape;

    HASH_FIND_BYHASHVALUE(hh, shapes, &hash, sizeof hash, (unsigned)hash, shape);
    return shape;
}

static struct shape *add_shape(uint64_t hash)
{
    struct shape *shape = calloc(1, sizeof *shape);

    if (!shape)
        return NULL;
    shape->hash = hash;
    HASH_ADD_BYHASHVALUE(hh, shapes, hash, sizeof hash, (unsigned)hash, shape);
    if (TABLE_ADDED(shape))
        return shape;
    free(shape);
    return NULL;
}

static void mark_batch(struct variants *variants, const struct batch *batch)
{
    uint16_t *marks = variants_marks(variants);

    for (uint32_t i = 0; i < batch->count; i++)
        marks[i] = hash_digest(op_payload(batch->ops[i]), op_payload_size(batch->ops[i]));
}

static struct graph *any_graph(const struct shape *shape)
{
    return shape->graphs[__builtin_ctz(shape->taken)];
}

struct graph *cache_find(const struct batch *batch)
{
    struct shape *shape = find_shape(hash_shape(batch));

    /* All graphs of a shape fit the same batches, so one comparison confirms the hash. */
    if (!shape || !shape->built || !graph_fits(any_graph(shape), batch))
        return NULL;
    if (!shape->variants)
        return any_graph(shape);
    mark_batch(shape->variants, batch);
    return shape->graphs[variants_choose(shape->variants, shape->built)];
}

static bool has_paid(const struct graph *graph)
{
    return graph->replays >= REPLAYS_TO_PAY && graph->replays * graph->count >= OPS_TO_PAY;
}

static void leave_shape(struct graph *graph)
{
    struct shape *shape = graph->shape;

    shape->taken &= ~(1U << graph->slot);
    shape->built &= ~(1U << graph->slot);
    if (shape->taken)
        return;
    seen_count_note_loss(seen_counts_find(&sightings, shape->hash), has_paid(graph));
    HASH_DEL(shapes, shape);
    free(shape->variants);
    free(shape);
}

static void retire(struct graph *graph, const char *cause)
{
    if (graph->shape->built >> graph->slot & 1) {
        struct graph_report report = graph_describe(graph);

        DL_DELETE(built, graph);
        stats_add(COUNTER_GRAPHS_EVICTED, cause != NULL);
        if (observer && cause)
            observer->graph_evicted(&report, cause);
    } else {
        DL_DELETE(drafts, graph);
        has_drafts = drafts != NULL;
    }
    bytes -= graph->bytes;
    nodes -= graph->count;
    leave_shape(graph);
    if (graph->source)
        LL_PREPEND(retired, graph);
    else
        graph_destroy(graph);
}

/* A generic graph is only asked for when the others have proved of little use. */
static bool is_protected(const struct graph *graph, const struct batch *newcomer)
{
    return ops_seen - graph->last_used <= PROTECTED_CACHEFULS * nodes &&
           (graph->is_generic || !newcomer->is_generic);
}

static bool evict_one_of(struct graph *oldest, const struct batch *newcomer)
{
    if (!oldest || is_protected(oldest, newcomer))
        return false;
    if (oldest->exec && !has_paid(oldest))
        backoff_note_waste(oldest->count);
    retire(oldest, "least recently used");
    return true;
}

static bool make_room(const struct batch *batch)
{
    uint64_t needed = graph_reckon_bytes(batch);

    while (needed <= budget() && bytes + needed > budget())
        if (!evict_one_of(built, batch) && !evict_one_of(drafts, batch))
            break;
    return bytes + needed <= budget();
}

static void enlist(struct graph *graph, struct shape *shape)
{
    graph->shape = shape;
    graph->slot = (unsigned)__builtin_ctz(~shape->taken);
    graph->last_used = ops_seen;
    shape->graphs[graph->slot] = graph;
    shape->taken |= 1U << graph->slot;
    bytes += graph->bytes;
    nodes += graph->count;
    DL_APPEND(drafts, graph);
    has_drafts = true;
}

static bool draft_first_graph(const struct batch *batch, uint64_t hash)
{
    struct graph *graph = make_room(batch) ? graph_draft(batch) : NULL;
    struct shape *shape = graph ? add_shape(hash) : NULL;

    if (shape)
        enlist(graph, shape);
    else if (graph)
        graph_destroy(graph);
    return shape != NULL;
}

enum reason cache_note_miss(const struct batch *batch, bool *is_familiar)
{
    uint64_t hash = hash_shape(batch);

    ops_seen += batch->count;
    *is_familiar = true;
    if (find_shape(hash))
        return REASON_BUSY;

    struct seen_count *sighting = seen_counts_find(&sightings, hash);

    *is_familiar = sighting->count > 0 && !sighting->refused;
    sighting->count += sighting->count < UINT32_MAX;
    if (!seen_count_is_warm(sighting, knobs.warmup))
        return sighting->refused ? REASON_REFUSED : REASON_WARMUP;
    sighting->refused = false;
    *is_familiar = draft_first_graph(batch, hash);
    return *is_familiar ? REASON_BUSY : REASON_CACHE_FULL;
}

/* Variants are a luxury: they evict nothing, and leave half the cache to shapes that have no graph.
 */
static void consider_variant(struct shape *shape, const struct batch *batch, uint32_t patched)
{
    if (shape->taken != shape->built || shape->taken == UINT32_MAX ||
        bytes + any_graph(shape)->bytes > budget() / 2 ||
        !variants_would_pay(shape->variants, patched, knobs.warmup))
        return;

    struct graph *variant = graph_draft(batch);

    if (variant) {
        enlist(variant, shape);
        variants_assign(shape->variants, variant->slot);
    }
}

void cache_note_replay(struct graph *graph, const struct batch *batch, uint32_t patched)
{
    struct shape *shape = graph->shape;
    bool is_costly = !batch->is_generic && variants_could_pay(batch->count, patched);

    ops_seen += batch->count;
    graph->last_used = ops_seen;
    graph->replays++;
    DL_DELETE(built, graph);
    DL_APPEND(built, graph);
    if (!shape->variants && is_costly && (shape->variants = variants_create(batch->count)))
        mark_batch(shape->variants, batch);
    if (!shape->variants)
        return;
    variants_assign(shape->variants, graph->slot);
    if (is_costly)
        consider_variant(shape, batch, patched);
}

struct graph *cache_first_draft(void)
{
    return drafts;
}

bool cache_has_drafts(void)
{
    return atomic_load_explicit(&has_drafts, memory_order_relaxed);
}

void cache_note_built(struct graph *graph)
{
    DL_DELETE(drafts, graph);
    has_drafts = drafts != NULL;
    DL_APPEND(built, graph);
    graph->last_used = ops_seen;
    graph->shape->built |= 1U << graph->slot;
    stats_add(COUNTER_GRAPHS_BUILT, 1);
    stats_note_cache_bytes(bytes);
}

void cache_retire_refused(struct graph *graph)
{
    seen_counts_find(&sightings, graph->shape->hash)->refused = true;
    retire(graph, "the driver refused it");
}

bool cache_retire_if(graph_filter *matches, const void *subject, const char *cause)
{
    struct graph *lists[] = {drafts, built};
    uint64_t nodes_before = nodes;
    struct graph *graph;
    struct graph *next;

    for (size_t i = 0; i < sizeof lists / sizeof(struct graph *); i++)
        DL_FOREACH_SAFE (lists[i], graph, next)
            if (matches(graph, subject))
                retire(graph, cause);
    return nodes < nodes_before;
}

bool cache_destroy_retired(void)
{
    bool any = retired != NULL;

    while (retired) {
        struct graph *graph = retired;

        retired = graph->next;
        graph_destroy(graph);
    }
    return any;
}
