/* CGSHIM_REALIGN=copy: turns one launch into copy in, launch, copy back. The three are dispatched
 * like any of the program's own, so they act alike in a graph and one by one. */
#pragma once

#include "shim/realign/shifts.h"
#include "shim/state/launch.h"

/* Leaves the plan empty, and logs why, where copying does not apply. */
void realign_plan(struct shift_plan *plan, const struct launch *launch,
                  const struct launch_args *args);

/* Rewrites `args`. */
CUresult realign_launch(const struct shift_plan *plan, const struct launch *launch,
                        const struct launch_args *args);
