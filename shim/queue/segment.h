/* Finds how much of a batch with events and several streams one graph can run.
 *
 * A graph is launched on one stream, its origin. All its nodes follow the origin's earlier work,
 * and the origin's later work follows them all. That adds no order only where the program has asked
 * for just that: where each other stream, a side, was forked from the origin and is joined again.
 *
 *     origin  -- a -- record ------ b ------ wait -- c --      a -> b ---------.-> c
 *                        \                  /                   '--> d --------'
 *     side    ----------- wait -- d -- record -----------     entry -^ '-> exit
 *
 * A side's earlier and later work keep their order with its nodes through two more nodes: its entry
 * waits for an event, and its exit records one.
 *
 * A wait becomes an edge, and a dead record is left out. A live record must reach the driver at its
 * exact place, since a later kernel may be spinning until somebody has seen it. So it can only come
 * before the graph, or after all that its stream does in the graph. */
#pragma once

#include "shim/queue/op.h"

/* The ends of an edge are the indices of nodes, or these. */
enum {
    FIRST_ENTRY = BATCH_MAX_OPS, /* one for each slot */
    FIRST_EXIT = FIRST_ENTRY + STREAM_SLOTS,
};

struct edge {
    uint16_t from, to;
};

struct branches {
    unsigned sides; /* a bit for each slot */
    uint32_t edge_count;
    const struct edge *edges;
    CUstream streams[STREAM_SLOTS]; /* no part of a graph's shape */
};

struct segment {
    uint32_t lead;  /* operations that go to the driver before the graph */
    uint32_t count; /* those that the graph stands for, after them; 0 if there is no graph */
    unsigned origin;
    unsigned sides;
    /* What follows is kept out by a live record or an open fork, which later calls may end. */
    bool may_grow;
};

/* For each slot, the latest of its nodes that some point follows. */
struct vector_clock {
    uint16_t latest[STREAM_SLOTS];
};

/* Too large for the stack of a thread that we know nothing about. */
struct segment_space {
    const struct op *ops[BATCH_MAX_OPS];
    struct vector_clock records[BATCH_MAX_OPS];
    struct edge edges[(BATCH_MAX_OPS + STREAM_SLOTS) * STREAM_SLOTS];
};

/* The longest segment at the front of `ops`, which are nodes and event operations. It takes at
 * least one of them. `blocking` has a bit for each slot that keeps order with the legacy stream. */
struct segment segment_find(const struct op *const *ops, uint32_t count, unsigned blocking,
                            struct segment_space *space);

/* The edges of a segment that was found in `ops`. They lie in `space`. */
struct branches segment_branches(const struct op *const *ops, const struct segment *segment,
                                 struct segment_space *space);

/* How many of `ops` to send now. Up to `most_nodes` at the end are left for the next batch, if they
 * may yet come to fit a larger graph. `nodes_left` receives their number. */
uint32_t segment_choose_cut(const struct op *const *ops, uint32_t count, unsigned blocking,
                            uint32_t most_nodes, uint32_t *nodes_left, struct segment_space *space);
