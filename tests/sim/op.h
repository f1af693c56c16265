/* One operation for a device. Once submitted it never changes: graphs, executable graphs and queues
 * share it by count, and a patch swaps it for another, which leaves queued launches alone. */
#pragma once

#include "tests/sim/code.h"
#include "tests/sim/sim.h"

enum op_type {
    OP_EMPTY,
    OP_KERNEL,
    OP_MEMSET,
    OP_COPY,
    OP_HOST,
    OP_ALLOCATE,
    OP_FREE,
    OP_TIMESTAMP,
    OP_WRITE_VALUE,
    OP_WAIT_VALUE,
    OP_UPLOAD_GRAPH,
    OP_DELAY,
    OP_RECORD_EVENT, /* these two are nodes, which a launch resolves */
    OP_WAIT_EVENT,
};

struct kernel_op {
    const struct kernel_code *code;
    CUfunction function;
    CUmodule module;
    uint64_t module_serial;
    struct launch_shape shape;
    bool cooperative;
    bool has_own_carveout;
    bool has_preferred_cluster; /* which it always gets */
};

struct copy_op {
    CUdeviceptr to, from;
    size_t bytes;
    bool to_pageable, from_pageable;
};

struct host_op {
    CUhostFn function;
    CUstreamCallback callback; /* the older form, with its stream */
    CUstream stream;
    void *data;
};

struct op {
    enum op_type type;
    unsigned references;
    union {
        struct kernel_op kernel;
        CUDA_MEMSET_NODE_PARAMS memset;
        struct copy_op copy;
        struct host_op host;
        CUdeviceptr block; /* OP_ALLOCATE, OP_FREE */
        CUevent event;
        struct {
            CUevent event;
            uint64_t record;
        } timestamp;
        struct {
            CUdeviceptr address;
            uint32_t value;
        } word;
    };
    _Alignas(128) unsigned char data[]; /* a kernel's arguments, or a pageable source */
};

struct op *op_create(enum op_type type, size_t data_bytes);
struct op *op_share(struct op *op);
void op_release(struct op *op);

/* Releases what `slot` holds, and takes over the reference to `op`. */
void op_replace(struct op **slot, struct op *op);

/* Runs it on the calling thread, and returns the device fault that it caused. */
CUresult op_run(const struct op *op);

/* These check a request as the driver would, and make its operation. */
CUresult op_from_memset(struct op **op, const CUDA_MEMSET_NODE_PARAMS *request);
CUresult op_from_copy_node(struct op **op, const CUDA_MEMCPY3D *request);

/* `old`, if given, is the operation being replaced, whose launch attributes carry over. */
CUresult op_from_kernel_node(struct op **op, const CUDA_KERNEL_NODE_PARAMS *request,
                             const struct op *old);
CUresult op_with_attribute(struct op **op, const struct op *old,
                           const CUlaunchAttribute *attribute);
