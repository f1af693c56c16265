/* The graphs, by batch shape: lane, kernel names and attributes, never argument values.
 *
 * A graph is drafted once its shape is warm, built when the builder finds the GPU idle, and retired
 * when it is least recently used or out of date. The builder also destroys the retired ones. The
 * caller has the baton. */
#pragma once

#include "shim/graph/graph.h"

/* The built graph that is most like the batch, or NULL. */
struct graph *cache_find(const struct batch *batch);

/* Counts a sighting of a batch that has no built graph, and may draft one. Returns why it must go
 * one by one, and tells whether it has been seen before. */
enum reason cache_note_miss(const struct batch *batch, bool *is_familiar);

/* After a replay, which may earn the batch a variant of `graph`. */
void cache_note_replay(struct graph *graph, const struct batch *batch, uint32_t patched);

/* The oldest draft, or NULL. Any thread may ask whether there are any. */
struct graph *cache_first_draft(void);
bool cache_has_drafts(void);
void cache_note_built(struct graph *graph);

void cache_retire_refused(struct graph *graph);

typedef bool graph_filter(const struct graph *graph, const void *subject);

/* Returns whether there were any. A NULL cause goes unreported. */
bool cache_retire_if(graph_filter *matches, const void *subject, const char *cause);

/* Returns whether there were any. */
bool cache_destroy_retired(void);
