/* Streams. */
#pragma once

#include "tests/sim/context.h"
#include "tests/sim/graph.h"
#include "tests/sim/queue.h"

enum {
    MOST_BRANCHES = 32
};

struct CUstream_st {
    struct object object;
    unsigned flags;
    uint64_t owner; /* the thread whose default stream it is, or 0 */
    CUstream next_per_thread;
    CUstreamAttrValue attributes[CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN + 1];
    uint64_t submitted;
    struct queue queue;
    struct capture *capture;
    struct node_set frontier; /* what the next captured node will depend on */
    CUstream branches[MOST_BRANCHES];
    CUstream prev, next;
};

static inline bool stream_is_blocking(CUstream stream)
{
    return !(stream->flags & CU_STREAM_NON_BLOCKING);
}

/* Replaces a handle, which may name a default stream, with its stream. */
CUresult stream_resolve(CUstream *stream);

/* The same, for a call that puts work in the stream or observes it. */
CUresult stream_use(CUstream *stream);

/* Queues or captures the operation, and takes over its reference. */
CUresult stream_submit(CUstream stream, struct op *op);

/* A hidden stream for the branches of graphs that are launched on this one. */
CUstream stream_branch(CUstream stream, size_t index);

/* Spends SIM_LAUNCH_NS of the caller's time. */
void stream_pay_for_launch(void);

void stream_destroy(CUstream stream);
