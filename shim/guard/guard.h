/* Decides whether a kernel may be a node of a graph.
 *
 * The edge between two nodes is weaker than the boundary between two kernels of a stream. A kernel
 * that could tell the difference is still held, but is sent on its own, between the graphs of the
 * work round it. tests/gpu/boundaries.cu finds the differences. */
#pragma once

#include <stdbool.h>

#include "shim/report/stats.h"
#include "tracker/kernel.h"

/* What the guard knows of one kernel's code. Whoever sends a launch of it may change this. */
struct guard_memo {
    const void *owner; /* any handle that images.h knows it by */
    bool is_trusted;
    bool is_read;
    enum reason reason;
};

/* REASON_NONE if this launch may be a node, and REASON_WARMUP while its code is being read. */
enum reason guard_check_launch(struct guard_memo *memo, const struct kernel *kernel,
                               const void *args, uint32_t args_size);

/* The same for a memset or a copy. */
enum reason guard_check_transfer(uint64_t destination);
