/* Contexts, and each thread's stack of them. */
#pragma once

#include "tests/sim/object.h"

struct CUctx_st {
    struct object object;
    CUdevice device;
    bool active;      /* a primary context keeps its handle while it is not */
    unsigned retains; /* of a primary context */
    unsigned attachments;
    bool is_green;
    uint64_t user;               /* the thread that a green context is current to, or 0 */
    CUresult fault;              /* sticky */
    CUstream legacy;             /* made on first use */
    size_t limits[CU_LIMIT_MAX]; /* only kept, and 0 until set */
    CUfunc_cache cache_config;   /* only kept */
};

/* The caller's context, if it has one that is alive and has not faulted. */
CUresult context_current(CUcontext *context);
