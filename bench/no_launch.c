/* Stands in for shim/hooks/launch_path.c in a build that drops launches, to measure the most that
 * removing the driver's launch cost can give. Its results are garbage. It is never installed. */
#include <stdlib.h>

#include "shim/hooks/launch_path.h"

static atomic_bool is_dropping;

__attribute__((visibility("default"))) void cgshim_bench_drop_launches(void);

void cgshim_bench_drop_launches(void)
{
    is_dropping = true;
}

CUresult launch_path_enter(const struct launch *launch)
{
    return is_dropping ? CUDA_SUCCESS : launch->forward(launch);
}

/* With these, launches are wrapped and nothing else is. */
__attribute__((constructor)) static void only_wrap_launches(void)
{
    setenv("CGSHIM_MODE", "off", 1);
    setenv("CGSHIM_STATS", "/dev/null", 1);
}
