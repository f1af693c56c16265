/* The way in for a launch that did not come through a wrapper. */
#pragma once

#include "shim/state/launch.h"

/* Submits it as the program's cuLaunchKernel would. */
CUresult launch_hooks_submit_plain(struct launch *launch);
