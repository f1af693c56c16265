/* What the program asks for, whichever function it called. */
#pragma once

#include "shim/report/counters.h"
#include "shim/state/attributes.h"
#include "util/inlining.h"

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
