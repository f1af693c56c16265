#include "shim/graph/graph.h"

#include <stdlib.h>
#include <sys/param.h>

#include "shim/queue/op_class.h"
#include "util/inlining.h"
#include "util/spin.h"

/* The driver does not say what a graph costs. These cover what an H100's took of host and device
 * memory together, and our own copy. */
enum {
    GRAPH_BYTES = 128 << 10,
    NODE_BYTES = 12 << 10,
    ARGUMENT_COPIES = 7
};

uint64_t graph_reckon_bytes(const struct batch *batch)
{
    uint64_t bytes = GRAPH_BYTES;

    if (batch->branches)
        bytes += (uint64_t)__builtin_popcount(batch->branches->sides) * 2 * NODE_BYTES;
    for (uint32_t i = 0; i < batch->count; i++)
        bytes += NODE_BYTES + (uint64_t)ARGUMENT_COPIES * batch->ops[i]->data_size;
    return bytes;
}

static void copy_node(struct graph *graph, struct node *node, const struct op *op, void *shadow)
{
    node->shadow = memcpy(shadow, op, sizeof *op + op->data_size);
    if (op->kind != OP_KERNEL) {
        node->as_built.transfer = op->transfer;
        return;
    }
    node->as_built.config = op->kernel.config;
    graph->report.last = op->kernel.config->kernel;
    if (!graph->report.first)
        graph->report.first = graph->report.last;
}

static size_t edge_bytes(const struct branches *branches)
{
    return branches->edge_count * sizeof *branches->edges;
}

static struct graph_sides *copy_sides(const struct branches *branches, void *space)
{
    struct graph_sides *sides = space;

    *sides = (struct graph_sides){.slots = branches->sides, .edge_count = branches->edge_count};
    memcpy(sides->edges, branches->edges, edge_bytes(branches));
    return sides;
}

static bool has_same_edges(const struct graph_sides *sides, const struct branches *branches)
{
    if (!sides || !branches)
        return !sides && !branches;
    return sides->edge_count == branches->edge_count &&
           memcmp(sides->edges, branches->edges, edge_bytes(branches)) == 0;
}

SLOW_PATH struct graph *graph_create(const struct batch *batch, uint64_t id)
{
    /* Copies of operations lie on cache lines as they do in the ring, which makes copying quicker.
     */
    size_t front = roundup(sizeof(struct graph) + batch->count * sizeof(struct node), CACHE_LINE);
    size_t size = front;

    for (uint32_t i = 0; i < batch->count; i++)
        size += batch->ops[i]->size;
    if (batch->branches)
        size += sizeof(struct graph_sides) + edge_bytes(batch->branches);

    struct graph *graph = aligned_alloc(CACHE_LINE, roundup(size, CACHE_LINE));

    if (!graph)
        return NULL;
    *graph = (struct graph){
        .report = {.id = id, .nodes = batch->count, .bytes = graph_reckon_bytes(batch)},
        .stream = batch->stream,
        .device = batch->device,
        .has_transfers = batch->launches < batch->count,
        .is_generic = batch_is_generic(batch),
        .count = batch->count,
    };

    unsigned char *shadow = (unsigned char *)graph + front;

    for (uint32_t i = 0; i < batch->count; shadow += batch->ops[i++]->size)
        copy_node(graph, &graph->nodes[i], batch->ops[i], shadow);
    if (batch->branches)
        graph->sides = copy_sides(batch->branches, shadow);
    return graph;
}

bool graph_fits(const struct graph *graph, const struct batch *batch)
{
    if (graph->count != batch->count || graph->is_generic != batch_is_generic(batch) ||
        !stream_keys_match(graph->stream, batch->stream) ||
        !has_same_edges(graph->sides, batch->branches))
        return false;
    for (uint32_t i = 0; i < batch->count; i++)
        if (!op_fits(graph->nodes[i].shadow, batch->ops[i], graph->is_generic))
            return false;
    return true;
}

static bool transfer_touches(const struct transfer *transfer, unsigned address_count, uint64_t base,
                             uint64_t size)
{
    return (address_count > 0 && transfer->to - base < size) ||
           (address_count > 1 && transfer->from - base < size);
}

bool graph_touches(const struct graph *graph, uint64_t base, uint64_t size)
{
    if (!graph->has_transfers || graph->is_in_use)
        return graph->has_transfers;
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        unsigned addresses = op_classes[node->shadow->kind].address_count;

        if (transfer_touches(&node->as_built.transfer, addresses, base, size) ||
            transfer_touches(&node->shadow->transfer, addresses, base, size))
            return true;
    }
    return false;
}

bool graph_uses(const struct graph *graph, config_filter *matches, const void *subject)
{
    if (graph->is_in_use)
        return true;
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->count; node++)
        if (node->shadow->kind == OP_KERNEL && (matches(node->as_built.config, subject) ||
                                                matches(node->shadow->kernel.config, subject)))
            return true;
    return false;
}
