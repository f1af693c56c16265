/* How the engine tells diagnostics what happened, without knowing who listens. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "shim/report/counters.h"
#include "tracker/kernel.h"
#include "tracker/memory/block_log.h"

struct graph_report {
    uint64_t id;
    uint32_t nodes;
    uint64_t bytes;
    const struct kernel *first; /* NULL if the graph has no kernel */
    const struct kernel *last;
};

/* Any thread may call these. */
struct observer {
    /* Each launch, on its own thread, with the program's original arguments. `kernel` is NULL if it
     * is unknown. `copied_bases` holds the allocations that were re-aligned for this launch. */
    void (*launched)(const struct kernel *kernel, const void *args, uint32_t args_size,
                     const uint64_t *copied_bases, uint32_t copied_count);

    /* What became of those launches, in each thread's order, but possibly later and elsewhere. */
    void (*replayed)(uint32_t launches, uint64_t graph, uint32_t patched);
    void (*sent_directly)(uint32_t launches, enum reason reason);

    /* A call that sent held work, or would have if any had been held. `call` is never freed. */
    void (*flushed)(const char *call, bool waits_for_gpu);

    void (*graph_built)(const struct graph_report *graph, uint64_t build_ns);
    void (*graph_evicted)(const struct graph_report *graph, const char *cause);

    /* The listener may act on all these later, but in order. So the registry gives it a block's
     * change to hand back in its turn, and lets it catch up before any other change or look-up. */
    void (*block_changed)(struct block_change change, enum pool_name pool,
                          const struct moment *when);
    void (*catch_up)(void);

    /* Held work has been sent for a wait, so this is a cheap moment to catch up. */
    void (*will_wait)(void);
};

/* NULL if nobody listens. It is set before the first launch, and then stays. */
extern const struct observer *observer;

/* The arguments are evaluated only if somebody listens. */
#define OBSERVE(event, ...) (observer ? observer->event(__VA_ARGS__) : (void)0)

static inline void observer_catch_up(void)
{
    if (observer)
        observer->catch_up();
}

static inline void observer_note_wait(void)
{
    if (observer)
        observer->will_wait();
}
