/* Holds the memsets and copies that the driver is sure to accept. */
#pragma once

#include "shim/queue/op.h"

/* Returns whether the transfer is held. If not, the caller flushes and forwards it. */
bool transfers_try_hold(enum op_kind kind, const struct transfer *transfer, CUstream stream);

/* A free has just cost a graph, because of a memset or copy in it. */
void transfers_note_loss(void);
