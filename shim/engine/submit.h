/* Where every kernel launch enters: the tracker sees it, realign may rewrite it, and then it is
 * dispatched. */
#pragma once

#include "shim/engine/launch.h"

CUresult submit_launch(const struct launch *launch);
