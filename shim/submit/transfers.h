/* Holds the memsets and copies that the driver is sure to accept. */
#pragma once

#include "shim/queue/op.h"

/* Returns whether the transfer is held. If not, the caller flushes and forwards it. */
bool transfers_try_hold(enum op_kind kind, const struct transfer *transfer, CUstream stream);

/* False for an allocation that is newer than any that a node has set or copied, as a step's
 * temporaries mostly are. Its free then needs no search through the graphs. */
bool transfers_may_have_node_in(uint64_t generation);

/* A free has just cost a graph, because of a memset or copy in it. */
void transfers_note_loss(void);
