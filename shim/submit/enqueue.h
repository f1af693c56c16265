/* The caller's side of a queue: takes an operation in, or says why it must be forwarded. */
#pragma once

#include "shim/queue/op.h"

/* Both return REASON_NONE if the operation is held. A transfer that is no node is a batch of its
 * own. */
enum reason enqueue_launch(const struct launch *launch, CUcontext context);
enum reason enqueue_transfer(enum op_kind kind, const struct transfer *transfer,
                             struct stream_key stream, bool is_node);

/* Returns false if the launch's arguments are malformed. */
bool enqueue_make_key(struct config_key *key, const struct launch *launch, CUcontext context,
                      const void **extra_buffer);
