/* What can be done with each kind of operation. */
#pragma once

#include "shim/queue/op.h"
#include "shim/state/args.h"

/* The parameters of a graph's node. They may point into `args`. */
struct node_request {
    CUgraphNodeParams params;
    struct driver_args args;
};

struct op_class {
    /* Gives it to the driver on its own. */
    CUresult (*submit)(const struct op *op, CUstream stream);

    /* What it adds to its batch's shape, and whether a node that holds `held` can be patched to it.
     * Operations that fit have the same shape. */
    uint32_t (*shape)(const struct op *op, bool is_generic);
    bool (*fits)(const struct op *held, const struct op *op, bool is_generic);

    /* For adding a node and for patching one. NULL if it is never a node. */
    void (*describe)(const struct op *op, CUcontext context, struct node_request *request);

    /* How many of a transfer's `to` and `from` are addresses, whose memory its node is tied to. */
    unsigned address_count;
};

extern const struct op_class op_classes[OP_WRAP];
