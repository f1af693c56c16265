/* Shows the program's launches to the tracker, and reports what it finds. Any thread may call. */
#pragma once

#include <stdbool.h>

#include "shim/diagnose/events.h"
#include "shim/report/stats.h"
#include "tracker/kernel.h"

/* Whether anyone listens: a dump, the log at info, or observe mode. Set by watch_start(). If not,
 * the calls below need not be made. */
extern bool watch_enabled;

void watch_start(void);
void watch_finish(void);

/* Each kernel launch, on its own thread, with the program's original arguments. `kernel` is NULL
 * if it is unknown. `copied_bases` holds the live allocations that realign copied for this launch.
 */
void watch_launch(const struct kernel *kernel, const void *args, uint32_t args_size,
                  const uint64_t *copied_bases, uint32_t copied_count);

/* What became of those launches, in the same order but possibly later and on another thread. */
void watch_replayed(uint32_t launches, uint64_t graph, uint32_t patched);
void watch_direct(uint32_t launches, enum reason reason);

/* A call that sent held work, or would have if any had been held. `call` is never freed. */
void watch_cut(const char *call, bool waits_for_gpu);

struct graph_report {
    uint64_t id;
    uint32_t nodes;
    uint64_t bytes;
    const struct kernel *first; /* NULL if the graph has no kernel */
    const struct kernel *last;
};

void watch_graph_built(const struct graph_report *graph, uint64_t build_ns);
void watch_graph_evicted(const struct graph_report *graph, const char *cause);

/* Adds the steps in which it was made and freed, or 0 where they are not known. */
struct dated_allocation watch_date(const struct allocation *allocation);
