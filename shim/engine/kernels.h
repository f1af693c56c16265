/* From a driver handle to the kernel behind it. Any thread may call these. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

#include "tracker/kernel.h"

/* No kernel has more, unless most of them are single bytes; such a kernel is never held. */
enum {
    KERNEL_MAX_PARAMS = 8192
};

/* `handle` may be a CUfunction or a CUkernel. Returns NULL if the driver does not know it, or if
 * there is no memory. */
const struct kernel *kernels_find(CUfunction handle);

/* Whether a handle that kernels_find() knows is really a CUkernel. */
bool kernels_is_library_handle(CUfunction handle);

/* After an unload, any handle may come to mean another kernel. */
void kernels_forget_handles(void);
