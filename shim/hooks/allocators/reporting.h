/* The way by which every pool's blocks reach the registry. Pools call under their own locks, before
 * CUDA has started, and in forked children, so none of this asks the driver. */
#pragma once

#include <stddef.h>

#include "tracker/memory/allocation.h"

bool reporting_is_wanted(void);

/* `flags` are those of cgshim.h. */
void reporting_allocated(enum pool_name pool, const void *base, size_t size, unsigned flags);
void reporting_freed(const void *base);
