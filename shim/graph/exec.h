/* A graph's driver objects. The caller has the graph in use, and has borrowed the context. */
#pragma once

#include "shim/graph/graph.h"

/* May block until the GPU is idle. */
bool graph_build(struct graph *graph);

/* Patches the nodes that differ, counts them, and launches. On failure nothing has run, and the
 * graph is unusable. */
bool graph_replay(struct graph *graph, const struct batch *batch, uint32_t *patched);

/* After a replay and the live records on its sides. The program joined those, so whoever sees the
 * origin finish must find them finished too. */
void graph_join_sides(const struct graph *graph, const struct batch *batch);

void graph_destroy(struct graph *graph);
