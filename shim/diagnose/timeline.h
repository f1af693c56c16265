/* How the latest launches were sent and what cut them, kept until their step is known.
 * The caller keeps threads apart. A zeroed log is empty. */
#pragma once

#include "shim/report/stats.h"
#include "tracker/steps/steps.h"

enum {
    PIECES_KEPT = 1 << 14
};

/* Launches that went out together, or a cut, which is an empty span between two launches. */
struct piece {
    struct span launches;
    uint64_t time_ns;
    enum {
        PIECE_GRAPH,
        PIECE_DIRECT,
        PIECE_CUT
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

struct piece_ring {
    struct piece pieces[PIECES_KEPT];
    uint64_t count;
};

/* Cuts are known at once and sends later, so each kind has a ring, in the order of the launches. */
struct timeline {
    struct piece_ring sends;
    struct piece_ring cuts;
    uint64_t launches_sent;
};

void timeline_add_graph(struct timeline *pieces, uint32_t launches, uint64_t graph,
                        uint32_t patched);
void timeline_add_direct(struct timeline *pieces, uint32_t launches, enum reason reason);
void timeline_add_cut(struct timeline *pieces, uint64_t launches_before, const char *call,
                      bool waits);

/* Writes a step_pieces event, unless the step is not all sent yet or is no longer all here. */
bool timeline_write_step(const struct timeline *pieces, const struct step *step);
