/* Runs a graph's branches side by side, each on a hidden stream of the one that it is launched on.
 */
#pragma once

#include "tests/sim/stream.h"

/* A node, in an order that respects the edges. */
struct branch_step {
    struct op *op; /* NULL if it does nothing */
    const size_t *dependencies;
    size_t dependency_count;
};

/* Takes over the references to the operations. */
void branches_launch(CUstream stream, const struct branch_step *steps, size_t count);
