/* Holds an operation if it can be held, and otherwise flushes and forwards it. */
#pragma once

#include "shim/engine/op.h"

CUresult dispatch_launch(const struct launch *launch);

/* Returns whether the transfer is held. If not, the caller flushes and forwards it. */
bool dispatch_transfer(enum op_kind kind, const struct transfer *transfer, CUstream stream);
