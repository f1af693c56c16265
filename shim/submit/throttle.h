/* Keeps the host from running further ahead of a stream than it could without graphs.
 *
 * The driver blocks a launch once about a thousand are pending, but counts a graph as one. So an
 * event of ours follows every few batches, and a batch waits while it would put over a thousand
 * nodes behind an event that has not happened. The driver would have blocked by then too.
 */
#pragma once

#include <stdint.h>

#include "shim/state/streams.h"

enum {
    THROTTLE_MARKS = 16
};

struct throttle_mark {
    CUevent event;
    uint64_t nodes; /* before it */
};

/* All zero is new. Its user has the submit lock, and has borrowed the context. */
struct throttle {
    struct stream_key stream;
    uint64_t waits;          /* for the stream, as last seen */
    uint64_t nodes;          /* sent since the last of those */
    uint64_t next_mark;      /* as counted by `nodes` */
    unsigned oldest, newest; /* count the marks; those between them are pending */
    struct throttle_mark marks[THROTTLE_MARKS];
};

/* Round each batch that may become a graph. `waits` changes whenever the program waits for the
 * stream. */
void throttle_wait(struct throttle *throttle, struct stream_key stream, uint64_t waits,
                   uint32_t nodes);
void throttle_note_sent(struct throttle *throttle, uint32_t nodes);

/* A context's events end with it. */
void throttle_forget(struct throttle *throttle, CUcontext context);
