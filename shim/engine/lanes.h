/* A lane is a stream as one context sees it. Adding one takes the queue lock; removing one also
 * needs the baton and an empty ring. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

#include "tracker/table.h"

struct lane_key {
    CUcontext context;
    CUstream stream;
};

struct lane {
    struct lane_key key;
    CUcontext owner; /* of the stream */
    CUdevice device;
    bool is_blocking; /* it keeps order with the legacy stream */
    bool can_hold;
    UT_hash_handle hh;
};

/* With the queue lock. */
struct lane *lanes_find(CUcontext context, CUstream stream);
bool lanes_are_ordered(const struct lane *lane, CUcontext context, CUstream stream);

/* Registers a stream that the driver has just accepted in the current context. */
void lanes_learn(CUstream stream);

/* A graph would not inherit a stream's changed attributes, so its work is forwarded from now on. */
void lanes_stop_holding(CUstream stream);

/* With the baton: the lane after `lane`, or the first one. */
const struct lane *lanes_next(const struct lane *lane);

/* Forgets the lanes of a context or of a stream; the other is NULL. Returns whether there were
 * any. */
bool lanes_forget(CUcontext context, CUstream stream);
