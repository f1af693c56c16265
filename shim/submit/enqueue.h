/* The caller's side of a queue: takes an operation in, or says why it must be forwarded. */
#pragma once

#include "shim/submit/queue.h"

/* Both return REASON_NONE if the operation is held. A transfer that is no node is a batch of its
 * own. */
enum reason enqueue_launch(const struct launch *launch, CUcontext context);
enum reason enqueue_transfer(enum op_kind kind, const struct transfer *transfer,
                             struct stream_key stream, bool is_node);

/* Returns false if the launch's arguments are malformed. */
bool enqueue_make_key(struct config_key *key, const struct launch *launch, CUcontext context,
                      const void **extra_buffer);

/* One operation on its way in. */
struct admission {
    struct queue *queue; /* locked, if not NULL */
    unsigned slot;
    struct decision choice;
    bool has_added;
    bool is_urgent;

    /* The ring's, before it came. */
    uint64_t ready;
    uint64_t ready_count;
};

/* The other kinds of operation only accompany launches. They are held where the thread is already
 * launching, and are no steps of the policy.
 *
 * These lock the thread's queue, if it serves the stream, which may be NULL for any. The second
 * also needs launches to be held at present. If they return true, enqueue_end() must follow. */
bool enqueue_begin_beside(struct admission *admission, CUstream stream);
bool enqueue_begin_holding(struct admission *admission, CUstream stream);

/* Commits the ring's reservation, and returns the fence after it. */
struct fence enqueue_append(struct admission *admission, struct op *op);
void enqueue_end(struct admission *admission);

/* All of that for an operation with no data, as a batch of its own. Returns whether it is held. */
bool enqueue_alone(const struct op *wanted, CUstream stream);
