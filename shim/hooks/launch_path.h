/* Where every kernel launch enters: the tracker sees it, realign may rewrite it, and then it is
 * dispatched. */
#pragma once

#include "shim/state/launch.h"

CUresult launch_path_enter(const struct launch *launch);
