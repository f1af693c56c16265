/* How the latest launches were sent and which calls flushed between them (cuts), kept until their
 * step is known. The caller keeps threads apart. A zeroed timeline is empty. */
#pragma once

#include "shim/report/counters.h"
#include "tracker/steps/steps.h"

enum {
    TIMELINE_LENGTH = 1 << 14
};

/* Launches that went out together, or a cut, which is an empty range between two launches. */
struct timeline_entry {
    struct launch_range launches;
    uint64_t time_ns;
    enum {
        TIMELINE_GRAPH,
        TIMELINE_DIRECT,
        TIMELINE_CUT
    } kind;
    union {
        struct {
            uint64_t graph;
            uint32_t patched;
        };
        enum reason reason;
        struct {
            const char *call;
            bool waits;
        };
    };
};

struct timeline_ring {
    struct timeline_entry entries[TIMELINE_LENGTH];
    uint64_t count;
};

/* Cuts are known at once and sends later, so each kind has a ring, in the order of the launches. */
struct timeline {
    struct timeline_ring sends;
    struct timeline_ring cuts;
    uint64_t launches_sent;
};

/* The next launches have gone out: in a graph, unless there is a reason. */
struct timeline_send {
    uint64_t time_ns;
    uint64_t graph;
    uint32_t launches;
    uint32_t patched;
    enum reason reason;
};

void timeline_add_send(struct timeline *timeline, const struct timeline_send *send);
void timeline_add_cut(struct timeline *timeline, uint64_t launches_before, const char *call,
                      bool waits, uint64_t time_ns);

/* Writes a step_pieces event, unless the step is not all sent yet or is no longer all here. */
bool timeline_write_step(const struct timeline *timeline, const struct step *step);
