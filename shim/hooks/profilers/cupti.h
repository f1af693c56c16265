/* CUPTI, through which PyTorch, JAX and most other profilers in a process trace kernels.
 *
 * We wrap only the functions that turn tracing on and off. PyTorch is linked against them, and so
 * reaches our exports. JAX asks dlsym, and is given a wrapper. */
#pragma once

#include <stdbool.h>

/* Safe before libc is initialised, for any name that is not CUPTI's. */
bool cupti_is_wrapped(const char *name);

/* What dlsym should give in place of `real`, which is CUPTI's function of that name. */
void *cupti_wrap(const char *name, void *real);
