/* Reaches CUPTI as PyTorch's Kineto does: from a library that is linked against one version. */
#include "tests/loader/programs/mock_cupti.h"

int profiler_start(void)
{
    return cuptiActivityEnable(KIND_CONCURRENT_KERNEL) || cuptiActivityEnable(KIND_OVERHEAD);
}

int profiler_stop(void)
{
    return cuptiActivityDisable(KIND_CONCURRENT_KERNEL) || cuptiActivityDisable(KIND_OVERHEAD);
}

int profiler_jump_to_enable(int kind)
{
    return cuptiActivityEnable(kind);
}
