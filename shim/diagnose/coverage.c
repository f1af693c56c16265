#include "shim/diagnose/coverage.h"

#include "shim/diagnose/events.h"
#include "shim/report/dump.h"
#include "shim/state/python.h"
#include "shim/state/registry.h"

enum {
    MAX_GRAPHS_DESCRIBED = 256
};

struct pointer_counts {
    uint64_t all;
    uint64_t in_blocks;
    uint64_t exempt;
    uint64_t unreported;
    uint64_t pageable;
};

void coverage_write(void)
{
    uint64_t counts[POOL_NAMES];

    registry_count_blocks(counts);

    struct json *event = dump_begin("coverage");

    if (!event)
        return;
    json_open_object(event, "blocks");
    for (enum pool_name pool = 0; pool < POOL_NAMES; pool++)
        json_number(event, events_pool_name(pool), counts[pool]);
    json_close_object(event);
    json_string(event, "python", python_version());
    json_bool(event, "python_lines", python_support() == PYTHON_READABLE);
    dump_end(event);
}

/* Python's frameworks cache pinned allocations whole, and say nothing when they reuse one. */
bool coverage_is_in_doubt(uint64_t address, uint64_t base, enum allocation_kind kind)
{
    bool is_pinned = kind == ALLOCATION_PINNED || kind == ALLOCATION_REGISTERED;

    return address != base || (is_pinned && python_support() != PYTHON_ABSENT);
}

static void count_pointer(struct pointer_counts *counts, const struct audit_pointer *pointer)
{
    const struct audit_meaning *meaning = &pointer->meaning;

    counts->all++;
    if (meaning->is_pageable)
        counts->pageable++;
    else if (meaning->block.generation != 0)
        counts->in_blocks++;
    else if (meaning->is_pooled)
        counts->exempt++;
    else
        counts->unreported += coverage_is_in_doubt(pointer->address, meaning->allocation.base,
                                                   meaning->allocation.kind);
}

void coverage_write_graph(const struct program_graph *graph)
{
    struct pointer_counts counts = {0};
    struct json *event = graph->id < MAX_GRAPHS_DESCRIBED ? dump_begin("program_graph") : NULL;

    if (!event)
        return;
    for (uint32_t node = 0; node < graph->nodes->count; node++) {
        const struct audit_work *work = &graph->nodes->all[node].work;

        for (uint32_t i = 0; i < work->pointer_count; i++)
            count_pointer(&counts, &work->pointers[i]);
    }
    json_number(event, "id", graph->id);
    json_address(event, "graph", (uintptr_t)graph->handle);
    json_number(event, "launches", graph->launches);
    json_number(event, "nodes", graph->nodes->count);
    json_number(event, "pointers", counts.all);
    json_number(event, "in_blocks", counts.in_blocks);
    json_number(event, "exempt", counts.exempt);
    json_number(event, "unreported", counts.unreported);
    json_number(event, "pageable", counts.pageable);
    events_stack(event, "instantiated", graph->instantiated);
    dump_end(event);
}
