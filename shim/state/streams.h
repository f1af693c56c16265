/* The program's streams, each as one context sees it. Any thread may call these. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

#include "util/inlining.h"

struct stream_key {
    CUcontext context;
    CUstream stream;
};

struct stream_state {
    struct stream_key key;
    CUcontext owner; /* the context that made it */
    CUdevice device;
    int priority;
    bool is_blocking; /* it keeps order with its owner's legacy stream */
    bool can_hold;
};

static inline bool stream_keys_match(struct stream_key a, struct stream_key b)
{
    return LIKELY(a.stream == b.stream) && LIKELY(a.context == b.context);
}

/* Registers a stream that the driver has just accepted in the current context. */
void streams_learn(CUstream stream);

/* The same for one that it has just made. */
void streams_learn_created(CUstream stream, int priority);

/* Whether any stream besides a legacy one has ever been blocking. A per-thread stream is, so each
 * use of one is noted. */
bool streams_any_blocking(void);
void streams_note_per_thread(void);

/* Copies out its state. Returns false if it is not known. */
bool streams_find(struct stream_key key, struct stream_state *found);

/* A graph would not inherit a stream's changed attributes, so its work is forwarded from now on. */
void streams_stop_holding(CUstream stream);

/* The stream after `stream`, or the first. No stream may be forgotten during the walk. */
const struct stream_state *streams_next(const struct stream_state *stream);

/* Forgets the streams of a context or of a handle; the other is NULL. Returns whether there were
 * any. */
bool streams_forget(CUcontext context, CUstream stream);
