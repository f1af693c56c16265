/* What the program asks for, whichever function it called. */
#pragma once

#include "shim/report/stats.h"
#include "shim/state/attributes.h"

/* The way of a launch is inlined into one function, up to the calls marked as slow. */
#define FAST_PATH __attribute__((flatten))
#define SLOW_PATH __attribute__((noinline))

struct launch {
    CUfunction handle; /* or a CUkernel */
    CUstream stream;   /* never NULL */
    CUcontext context; /* the current one, or NULL if nobody has asked yet */
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t shared_bytes;
    bool is_unsupported; /* cooperative, or with an attribute that cannot be held */
    struct attributes attributes;
    void **params;
    void **extra;

    /* Makes the program's own call, with `params` and `extra` as they stand here. */
    CUresult (*forward)(const struct launch *launch);
    void (*real)(void);
    const CUlaunchConfig *config; /* of a cuLaunchKernelEx */
    struct flush_cause *cause;
};

enum op_kind {
    OP_KERNEL,
    OP_MEMSET,
    OP_COPY,   /* device to device */
    OP_UPLOAD, /* from pageable host memory */
    OP_WRAP,   /* fills the end of the ring */
};

#define TRANSFER_MAX_COUNT (UINT64_C(1) << 48)

/* It has no padding, so that memcmp compares it. */
struct transfer {
    CUdeviceptr to;
    uint64_t from; /* an address, or a memset's value */
    uint64_t bytes : 56;
    uint64_t element_size : 8; /* of a memset */
};
