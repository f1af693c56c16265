/* How CGSHIM_LIBRARY_MB is shared out. */
#pragma once

#include <stddef.h>

#include "shim/report/knobs.h"

/* Whether the user wants library calls to be skipped at all. */
static inline bool budget_exists(void)
{
    return knobs.library_mb > 0 && knobs.shortcuts;
}

static inline size_t budget_for_handles(void)
{
    return ((size_t)knobs.library_mb << 20) / 8;
}

static inline size_t budget_for_calls(void)
{
    return ((size_t)knobs.library_mb << 20) - budget_for_handles();
}
