/* Functions that do nothing here. They exist so that tests can see what calling them does to
 * cgshim. */
#include "tests/sim/sim.h"

CUresult sim_cuTexRefSetFlags(CUtexref reference, unsigned flags)
{
    (void)reference, (void)flags;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    (void)peer, (void)flags;
    return CUDA_SUCCESS;
}
