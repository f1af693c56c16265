#include "shim/hooks/forward.h"

#include <cudaTypedefs.h>

CUresult forward_plain(const struct launch *launch)
{
    return ((PFN_cuLaunchKernel_v4000)launch->real)(
        launch->handle, launch->grid[0], launch->grid[1], launch->grid[2], launch->block[0],
        launch->block[1], launch->block[2], launch->shared_bytes, launch->stream, launch->params,
        launch->extra);
}

CUresult forward_cooperative(const struct launch *launch)
{
    return ((PFN_cuLaunchCooperativeKernel_v9000)launch->real)(
        launch->handle, launch->grid[0], launch->grid[1], launch->grid[2], launch->block[0],
        launch->block[1], launch->block[2], launch->shared_bytes, launch->stream, launch->params);
}

CUresult forward_with_config(const struct launch *launch)
{
    return ((PFN_cuLaunchKernelEx_v11060)launch->real)(launch->config, launch->handle,
                                                       launch->params, launch->extra);
}
