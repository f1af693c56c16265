/* cgshim's life in a process: from the first use of CUDA, through fork, to exit. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "shim/state/context.h"

enum role {
    ROLE_WAITING,  /* CUDA is not initialised yet */
    ROLE_ASIDE,    /* every call goes straight on */
    ROLE_COUNTING, /* the same, but launches are counted */
    ROLE_ACTIVE,
};

extern _Atomic enum role process_current_role;

/* Set while something has been loaded that has not been looked at. */
extern atomic_bool process_needs_rescan;

/* Whether to hand out wrappers. The first call reads the knobs. */
bool process_takes_calls(void);

/* Before code or a context ends. An exit handler that runs before ours may be the caller, so this
 * may stop holding early. If it returns false, the call must go straight to the driver. */
bool process_allows_teardown_hook(void);

enum role process_settle_role(void);

static inline enum role process_role(void)
{
    enum role role = atomic_load_explicit(&process_current_role, memory_order_acquire);

    if (context_is_borrowed)
        return ROLE_ASIDE;
    if (role == ROLE_WAITING || atomic_load_explicit(&process_needs_rescan, memory_order_relaxed))
        return process_settle_role();
    return role;
}
