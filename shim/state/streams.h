/* A lane is a stream as one context sees it. Adding one takes the queue lock; removing one also
 * needs the baton and an empty ring. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

#include "util/table.h"

struct stream_key {
    CUcontext context;
    CUstream stream;
};

struct stream_state {
    struct stream_key key;
    CUcontext owner; /* of the stream */
    CUdevice device;
    bool is_blocking; /* it keeps order with the legacy stream */
    bool can_hold;
    UT_hash_handle hh;
};

/* With the queue lock. */
struct stream_state *streams_find(CUcontext context, CUstream stream);
bool streams_are_ordered(const struct stream_state *lane, CUcontext context, CUstream stream);

/* Registers a stream that the driver has just accepted in the current context. */
void streams_learn(CUstream stream);

/* A graph would not inherit a stream's changed attributes, so its work is forwarded from now on. */
void streams_stop_holding(CUstream stream);

/* With the baton: the lane after `lane`, or the first one. */
const struct stream_state *streams_next(const struct stream_state *lane);

/* Forgets the lanes of a context or of a stream; the other is NULL. Returns whether there were
 * any. */
bool streams_forget(CUcontext context, CUstream stream);
