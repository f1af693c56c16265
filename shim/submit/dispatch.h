/* Holds a launch if it can be held, and otherwise flushes and forwards it. */
#pragma once

#include "shim/state/launch.h"

CUresult dispatch_launch(const struct launch *launch);
