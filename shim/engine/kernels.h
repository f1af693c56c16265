/* From a driver handle to the kernel behind it. Any thread may call these. */
#pragma once

#include <cuda.h>

#include "tracker/kernel.h"

/* `handle` may be a CUfunction or a CUkernel. Returns NULL if the driver does not know it, or if
 * there is no memory. */
const struct kernel *kernels_find(CUfunction handle);

/* Lays out a launch's arguments, given in either form, as the kernel sees them. `packed` has room
 * for KERNEL_MAX_ARGS_SIZE bytes. Returns their size, or -1 if they are malformed. */
int kernels_pack_args(const struct kernel *kernel, void **params, void **extra, void *packed);
