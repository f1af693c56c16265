/* cgshim's life in a process: from the first use of CUDA, through fork, to exit. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "shim/interpose/role.h"
#include "shim/state/context.h"
#include "util/inlining.h"

/* Whether to hand out wrappers. The first call reads the knobs. */
bool process_takes_calls(void);

/* Before code or a context ends. An exit handler that runs before ours may be the caller, so this
 * may stop holding early. If it returns false, the call must go straight to the driver. */
bool process_allows_teardown_hook(void);

enum role process_settle_role(void);

/* The role is stored last at start-up, so acquiring it makes the knobs, the driver's functions and
 * the engine visible. The flag can be relaxed: a call that the program orders after a dlopen sees
 * it through that same ordering. */
static inline enum role process_role(void)
{
    enum role role = atomic_load_explicit(&process_current_role, memory_order_acquire);

    if (UNLIKELY(context_is_borrowed))
        return ROLE_ASIDE;
    if (UNLIKELY(role == ROLE_WAITING ||
                 atomic_load_explicit(&process_needs_rescan, memory_order_relaxed)))
        return process_settle_role();
    return role;
}
