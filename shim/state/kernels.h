/* From a driver handle to the kernel behind it. Any thread may call these. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

#include "tracker/kernel.h"
#include "util/hash.h"

/* No kernel has more, unless most of them are single bytes; such a kernel is never held. */
enum {
    KERNEL_MAX_PARAMS = 8192
};

/* What a handle is known to name. */
struct code {
    const struct kernel *kernel; /* NULL if nothing is known */
    CUkernel library_handle;     /* NULL for a CUfunction */
};

/* A CUfunction may have come from any CUkernel of its name, but two CUkernels are never one. */
static inline bool code_may_be_same(struct code a, struct code b)
{
    if (a.library_handle && b.library_handle)
        return a.library_handle == b.library_handle;
    return !a.kernel || !b.kernel || a.kernel == b.kernel;
}

/* Known code that may be the same is in one group. A table that keeps a list for each finds all
 * that a change concerns without a walk through every kernel of the process. */
enum {
    CODE_GROUPS = 256
};

static inline size_t code_group(const struct kernel *kernel)
{
    return hash_mix(0, (uintptr_t)kernel) % CODE_GROUPS;
}

/* `handle` may be a CUfunction or a CUkernel. Returns NULL if the driver does not know it, or if
 * there is no memory. */
const struct kernel *kernels_find(CUfunction handle);
struct code kernels_find_code(CUfunction handle);

/* Its CUlibrary, or the kernel itself with a driver that is too old to tell. */
const void *kernels_library(CUkernel kernel);

/* After an unload, any handle may come to mean another kernel. */
void kernels_forget_handles(void);
