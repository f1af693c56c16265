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
    const char *name; /* for the log */

    /* Gives it to the driver on its own. */
    CUresult (*submit)(const struct op *op, CUstream stream);

    /* The next four are for kinds that can be nodes.
     *
     * What it adds to its batch's shape, and whether a node that holds `held` can be patched to it.
     * Operations that fit have the same shape. */
    uint32_t (*shape)(const struct op *op, bool is_generic);
    bool (*fits)(const struct op *held, const struct op *op, bool is_generic);

    /* For adding a node and for patching one. */
    void (*describe)(const struct op *op, CUcontext context, struct node_request *request);

    /* How many of a transfer's `to` and `from` are addresses, whose memory its node is tied to. */
    unsigned address_count;

    /* The program may wait for its effect with no CUDA call, so it is sent at once. */
    bool is_seen_by_host;
};

extern const struct op_class op_classes[OP_WRAP];

/* These two are asked of every node at every replay, so the usual answers need no call. */
static inline uint32_t op_shape(const struct op *op, bool is_generic)
{
    if (LIKELY(op->kind == OP_KERNEL && !is_generic))
        return op->kernel.config->family;
    return op_classes[op->kind].shape(op, is_generic);
}

static inline bool op_fits(const struct op *held, const struct op *op, bool is_generic)
{
    if (UNLIKELY(held->kind != op->kind))
        return false;
    return LIKELY(op->kind == OP_KERNEL && held->kernel.config == op->kernel.config) ||
           op_classes[op->kind].fits(held, op, is_generic);
}
