/* The work queue of a stream, and the thread that empties it. */
#pragma once

#include "tests/sim/op.h"

/* A point in a stream: it has passed once all that was queued before it is done. */
struct mark {
    CUstream stream;
    uint64_t serial;
};

struct queue {
    struct work *work; /* the first is running */
    size_t length;
    bool has_thread, closed;
    pthread_cond_t wake;
};

void queue_open(CUstream stream);

/* Recycles the stream once its work is done. */
void queue_close(CUstream stream);

/* Queues the operations as one entry and takes over their references. Blocks while it is full. */
void queue_push(CUstream stream, struct op *const *ops, size_t count);
void queue_push_graph(CUstream stream, struct op *const *ops, size_t count);

/* One node, on a stream that runs a branch. That has no limit, and never blocks. */
void queue_push_node(CUstream branch, struct op *op);

/* Later work in the stream waits for the mark. */
void queue_push_wait(CUstream stream, struct mark mark);

/* Makes the stream wait as the rules of the legacy stream demand. */
void queue_push_implicit_waits(CUstream stream);

struct mark queue_mark(CUstream stream);
bool mark_passed(struct mark mark);
void mark_wait(struct mark mark);

/* Waits for all work queued so far in the context, or everywhere if it is NULL. */
void queue_drain(CUcontext context);

/* The same, while every other thread's submission waits too. */
void queue_drain_exclusively(CUcontext context);
