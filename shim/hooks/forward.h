/* Gives a launch to the driver, through the function that the program called. */
#pragma once

#include "shim/state/launch.h"

CUresult forward_plain(const struct launch *launch);       /* cuLaunchKernel */
CUresult forward_cooperative(const struct launch *launch); /* cuLaunchCooperativeKernel */
CUresult forward_with_config(const struct launch *launch); /* cuLaunchKernelEx */
