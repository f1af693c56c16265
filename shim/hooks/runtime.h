/* A shortcut past a shared CUDA runtime, for launches that it has made before.
 *
 * Several runtimes may be loaded, each with kernels of its own, and an exported cudaLaunchKernel
 * could not tell which one its caller meant. So we export none. We redirect the call slots that the
 * loader has already bound to one runtime, and fall back on that runtime for all that is new or
 * fails, which leaves its error state exactly as it would have been. */
#pragma once

#include "shim/state/launch.h"

/* Sees each launch that reaches the driver's wrappers. Returns true if it has been through the
 * engine already, and only has to be forwarded. */
bool runtime_claims(const struct launch *launch);
