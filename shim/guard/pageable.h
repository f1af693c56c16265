/* GPUs that use the host's page tables, as those of Grace machines do.
 *
 * A kernel there can work on any memory of the process, which CUDA has never heard of. So pageable
 * memory is as pinned memory is elsewhere: the host may poll it, and earlier work in a stream may
 * write it. Any thread may call these. */
#pragma once

#include <stdbool.h>

#include "tracker/kernel.h"

/* Whether any GPU of the process is of that kind. */
bool pageable_is_shared(void);

/* Whether such a GPU would find pageable memory through one of the kernel's parameters. */
bool pageable_is_reached_from(const struct kernel *kernel, const void *args, uint32_t args_size);
