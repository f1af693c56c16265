/* Decides whether an operation may be a node of a graph.
 *
 * The edge between two nodes is weaker than the boundary between two kernels of a stream. A kernel
 * that could tell the difference is still held, but is sent on its own, between the graphs of the
 * work round it. tests/gpu/boundaries.cu finds the differences. Any thread may call these. */
#pragma once

#include "shim/state/configs.h"

/* REASON_NONE if this launch may be a node, and REASON_WARMUP while its code is being read. */
enum reason guard_check_launch(const struct config *config, const void *args, uint32_t args_size);

/* The same for a memset or a copy. */
enum reason guard_check_transfer(uint64_t destination);

/* Begins to read a kernel's code, if that takes long. */
void guard_read_ahead(CUfunction handle, struct code code);
